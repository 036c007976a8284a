"""The process that turns a PyTorch model into files for a runtime. `fairlap export` starts it."""
