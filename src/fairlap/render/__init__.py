"""Draws reports. Nothing here computes a result."""
