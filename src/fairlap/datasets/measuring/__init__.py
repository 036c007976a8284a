"""Makes the profile of a data file."""
