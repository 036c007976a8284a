"""`fairlap data`: the statistics of a table, a text or tensors, and how they drifted from a baseline.

    a file -> measuring -> a profile (`stored`) -> analysis -> a report (`report`) -> document

`command` holds the public function and `options` its keywords. `measuring` reads a file and summarises each column or
tensor, with the arithmetic in `stats`. `analysis` derives the report from that profile, and decides how little of it a
record keeps. `document` lays the report out for `result`. `definitions` has every statistic and warning.
"""
