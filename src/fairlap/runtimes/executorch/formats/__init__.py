"""Readers of ExecuTorch's files, which need no ExecuTorch: programs, weights, traces and export records."""
