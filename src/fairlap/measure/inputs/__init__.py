"""What a model is fed: files, folders of samples and generators, checked and written out for a runner."""
