"""Whether a model's outputs are still right.

`agreement` measures how far they are from the right values: as a whole, in `pieces`, and in their `decisions`. A record
keeps those figures. `rule` and `judging` turn them into a result, and `checks` holds that to a gate or a suite.
"""
