"""Runners written in Python. They import nothing from fairlap, so any environment's Python can start them.

protocol.py serves the line protocol for a worker, and inference.py is the worker that times any runtime's engine. Each
runtime has a module whose `make_worker` __main__.py calls.
"""
