"""The only stored format: its structures, and reading and writing it."""
