"""What a user asks to have measured.

`options.Spec` declares each option once: its type, its default, how it is read and its help. The command line, Python's
functions, suites and the lab all build one with `Spec.of`, and `benchmark.measuring.measure` runs it. `keywords` says
which options each command takes, and `values` reads them. This package imports little, so that `--help` is quick.
"""
