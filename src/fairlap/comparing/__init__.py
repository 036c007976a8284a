"""`fairlap compare`: is the new one really faster, and still right?

Models are measured in the same rounds by `benchmark`, and judged pair by pair in `verdicts`. This package adds what
saved records need: `measuring` runs a model as a record was run, `sides` groups the records, and `unpaired` allows for
the drift between separate runs.
"""
