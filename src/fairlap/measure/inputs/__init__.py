"""What a model is fed: files, folders of samples and generators, checked against its method and written for a runner."""
