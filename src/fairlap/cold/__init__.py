"""`--cold`: from the start of a process to its first result, with the model's files out of the file cache."""
