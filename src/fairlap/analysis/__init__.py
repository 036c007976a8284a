"""Makes reports, as pure functions of records."""
