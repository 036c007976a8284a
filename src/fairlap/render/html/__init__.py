"""A report as one offline page."""
