"""The benchmark and profiler for on-device ML."""

__version__ = "0.1.0"
