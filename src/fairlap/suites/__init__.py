"""Suites: many models on many devices, with one report and one exit code.

`file` reads a suite's tables, each of which holds a Spec. `tasks` expands them into tasks, each with a Spec of its own
that makes one record, and `paths` finds the files that they name. `dispatch` shares the tasks out among `benches`,
which are this host's devices or those of a `lab`, and `measuring` runs one there. The `journal` keeps the records, so
that an interrupted suite can resume. `analysis` makes the report, and `document` and `junit` lay it out. `command`
holds the public functions.
"""
