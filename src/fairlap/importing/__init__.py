"""`import`: other tools' results as a fairlap record.

`tools` has a reader for each tool's log, which finds runs in the catalog's metrics and units. `command` makes the runs
of all the files into the cases of one record, which is then reported and compared like any other. `definitions`
declares the metrics that only other tools give, and the warnings about their logs.
"""
