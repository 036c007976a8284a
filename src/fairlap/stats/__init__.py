"""Numbers to numbers, with no I/O."""
