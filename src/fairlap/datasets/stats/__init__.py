"""The arithmetic behind a profile, which knows nothing of files.

`describe` summarises one array exactly, and `outline` so roughly that no value can be read from it. `shift` compares
two summaries, `association` relates two columns, and `quantization` says what rounding a tensor would cost.
"""
