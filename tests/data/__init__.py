"""A package, so that its conftest doesn't take the name of the one above."""
