"""The only stored format: its structures, and reading and writing it.

`observations` is the header, `store` the file, `saving` and `loading` say where files are, and `destinations` holds the
rule for every file that a command writes.
"""
