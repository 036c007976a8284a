"""Tables and text, from a file's bytes to columns of unparsed cells. Needs the `data` extra."""
