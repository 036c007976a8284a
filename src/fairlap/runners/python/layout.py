"""Gives each launch a heap of its own, as the native runner's layout.h does."""

import ctypes
import os
import random

_BLOCKS = 48


def scatter_heap() -> None:
    """Allocates blocks of random sizes and frees about half, in the C heap, which is the one that runtimes use."""
    if "FAIRLAP_LAYOUT" not in os.environ:
        return
    chooser, libc = random.Random(int(os.environ["FAIRLAP_LAYOUT"])), ctypes.CDLL(None)
    libc.malloc.argtypes, libc.malloc.restype, libc.free.argtypes = (
        [ctypes.c_size_t],
        ctypes.c_void_p,
        [ctypes.c_void_p],
    )
    blocks = [libc.malloc(chooser.randint(1, 32 << chooser.randrange(8))) for _ in range(_BLOCKS)]
    for block in chooser.sample(blocks, _BLOCKS // 2):
        libc.free(block)
