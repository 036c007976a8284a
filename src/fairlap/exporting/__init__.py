"""`export`: from a PyTorch model to files that can be measured.

`command` checks the options and makes a `job`, which `exporter` hands to a process of its own, `runners.export`, so
that fairlap itself never imports torch. `checking` runs the staged model in the real runtime, and `analysis` holds its
outputs against PyTorch's. Only if they are right does `publishing` move the files into the user's folder. `document`
lays out the result.
"""
