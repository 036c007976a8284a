"""Whether a model's outputs are still right.

`agreement` measures how far they are from the right values: as a whole, in `pieces`, in their `decisions`, and as
`lists`. A record keeps those figures. `rule` and `judging` turn them into a result, and `checks` holds that to a gate
or a suite.
"""
