"""One small file a command: it parses, calls and renders. Heavy imports wait until it runs."""
