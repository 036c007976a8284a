"""What every number, term and warning means.

Each is defined once, as an `entry.Entry` in the `definitions` module of the feature that produces it. `index` gathers
them, and all output takes its words from there. `units` writes and reads numbers.
"""
