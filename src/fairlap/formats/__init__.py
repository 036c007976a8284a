"""Bytes to plain structures."""
