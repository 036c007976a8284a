"""Intervals, verdicts, gates and budgets, for any metric. All of it is a pure function of records.

`summary` gives a case's metrics, `paired` the change between cases that ran in the same rounds, and `pairs` the verdict
and the gate. Each asks a metric's definition how to treat it. `conditions` warns about how a measurement went.
"""
