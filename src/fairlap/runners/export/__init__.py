"""The process that turns a PyTorch model into ExecuTorch files. `fairlap export` starts it."""
