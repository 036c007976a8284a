"""Intervals and trends, from numbers to numbers."""
