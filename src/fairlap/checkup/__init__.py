"""`devices --check`: goes through every step of a measurement on one device, and says which one fails.

steps.py holds the steps, which run the models of known_models.py, and command.py takes them in turn. bug_report.py
writes the result without anything that names the device or its owner.
"""
