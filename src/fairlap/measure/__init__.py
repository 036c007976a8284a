"""The measuring method, whatever is being timed. docs/method.md gives its reasons.

`cases` turns a Spec into cases, and a scenario gives each a workload, which makes it a subject. `rounds` launches the
subjects again and again and has them take turns, `launches` is one launch, and `series` holds the samples.
"""
