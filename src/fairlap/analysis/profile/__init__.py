"""From a trace to where the time and the memory go."""
