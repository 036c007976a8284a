"""`fairlap eval`: how good a model is at its task, and what each model loses against the first."""
