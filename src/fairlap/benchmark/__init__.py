"""Runs a Spec, and turns its record into a report and a document.

`command` holds `run`, `llm` and `profile`. From there, `measuring` makes the record, `reporting` the report, and
`answer` and `document` lay it out. Each goes through `scenarios`, the table of the ways to measure a model, and adds
only what they all share.
"""
