"""`--sustain`: how a model's speed changes as the device heats up."""
