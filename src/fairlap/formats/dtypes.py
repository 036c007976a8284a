"""Element types go by numpy's names everywhere."""

from typing import Any

import numpy as np

# ExecuTorch's ScalarType. Quantized and packed types are handled as the integers that store them.
EXECUTORCH = {
    0: "uint8", 1: "int8", 2: "int16", 3: "int32", 4: "int64", 5: "float16", 6: "float32", 7: "float64",
    9: "complex64", 10: "complex128", 11: "bool", 12: "int8", 13: "uint8", 14: "int32", 15: "bfloat16",
    16: "uint8", 17: "uint8", 22: "uint16", 23: "float8_e5m2", 24: "float8_e4m3fn", 25: "float8_e5m2fnuz",
    26: "float8_e4m3fnuz", 27: "uint16", 28: "uint32", 29: "uint64",
}  # fmt: skip

SAFETENSORS = {
    "BOOL": "bool", "U8": "uint8", "I8": "int8", "U16": "uint16", "I16": "int16", "U32": "uint32",
    "I32": "int32", "U64": "uint64", "I64": "int64", "F16": "float16", "BF16": "bfloat16", "F32": "float32",
    "F64": "float64", "C64": "complex64", "F8_E5M2": "float8_e5m2", "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2FNUZ": "float8_e5m2fnuz", "F8_E4M3FNUZ": "float8_e4m3fnuz",
}  # fmt: skip


def dtype_of(name: str) -> np.dtype[Any]:
    """Returns numpy's type of that name."""
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes  # Slow to load, so only for the types that numpy lacks.

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def is_float(name: str) -> bool:
    """Returns whether the named type is a floating-point one."""
    return "float" in name or "complex" in name
