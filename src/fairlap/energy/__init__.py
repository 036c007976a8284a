"""`--energy`: the joules that an inference or a token takes, from the device's power sensors.

meters.py finds the sensor and reads it. polling.py reads it at a steady pace, and probing.py finds how quickly it
follows the work. workload.py puts each block between two spans of idling, and analysis.py turns readings into joules.
"""
