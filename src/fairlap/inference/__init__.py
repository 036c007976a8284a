"""The warm loop, which `run`, `compare` and `profile` time: one inference after another on the same inputs.

`scenario` ties it together. `measuring` makes the cases, `workload` is what each launch does, and `outputs` collects
what the model put out, for the package `outputs` to judge.
"""
