"""What follows from a profile without its data file.

`reporting` makes the report, from each column's `statistics` and its `drift` since the baseline. `withholding` removes
from a profile what a record must not give away.
"""
