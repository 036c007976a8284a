"""A lab: a Dask cluster whose workers offer their devices to suites.

`cluster` is the suite's side, which sends a task and its files to a worker. `hosting` is the worker's side, which keeps
the files by hash and measures the task. `services` runs the scheduler and the workers, and `network` checks their
addresses and certificates. Only `command` can be imported without Dask.
"""
