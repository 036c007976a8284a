"""`history`: how each case changed over many records.

`analysis` sorts the records' cases into lines, each of which has a trend for every metric. `steps` finds where a trend
moved to a new level. `document` shows them, and `benchmark_file` writes the latest results for
github-action-benchmark. All that differs between metrics comes from their entries in the catalog.
"""
