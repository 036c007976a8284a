"""The scenario that traces a model and says where its time goes.

`measuring` adds traced launches to a session, and `external_trace` reads a trace that was made elsewhere. From the
stored trace, `operators` gives each operator its time and groups them, `findings` picks out what is worth acting on,
`memory` reads the memory plan, and `changes` accounts for the difference between two traces. `document` lays all this
out, with `icicle` and `memory_document`, `files` writes it for spreadsheets and Perfetto, and
`model_explorer` as a graph.
"""
