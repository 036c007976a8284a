"""Suites: many measurements shared out among devices, in this process or on a Dask cluster."""
