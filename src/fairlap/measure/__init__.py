"""Makes records."""
