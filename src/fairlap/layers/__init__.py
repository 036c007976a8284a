"""Which layer quantization hurt. `export` writes a table beside the model, and `compare --layers` shows it."""
