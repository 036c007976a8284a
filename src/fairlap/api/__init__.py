"""The commands' verbs, with typed results. One file a verb, so that a command loads only what it needs."""
