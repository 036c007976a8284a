"""Runners written in Python. They import nothing from fairlap, so any environment's Python can start them."""
