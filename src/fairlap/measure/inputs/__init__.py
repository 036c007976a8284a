"""What a model is fed: files, samples and generators, checked against its method and written for a runner."""
