"""`--data`: samples as users keep them, turned into a model's inputs."""
