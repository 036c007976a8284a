"""8-bit embedding tables, which neither PyTorch's nor ONNX Runtime's quantizer gives a scale for each row."""

import numpy as np

from fairlap.formats.tensors import Array

LEAST_ELEMENTS = 1 << 20  # A smaller table saves too little to pay for converting its rows back.


def rows_to_int8(table: Array) -> tuple[Array, Array]:
    """Returns the table in 8 bits, and the column of scales that restores it."""
    scales = np.maximum(np.abs(table).max(axis=1, keepdims=True), np.finfo(np.float32).tiny * 127) / 127
    return np.rint(table / scales).astype(np.int8), scales.astype(np.float32)
