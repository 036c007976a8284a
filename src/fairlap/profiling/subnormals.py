"""Weights so close to zero that they are subnormal. Many CPUs multiply those in microcode, tens of times slower."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.tensors import Array
from fairlap.profiling.report import OperatorReport
from fairlap.runtimes import NamedTensor, read_weights

# One subnormal slows a whole vector instruction, so this share of them can already add a third to a layer's time.
LEAST_SHARE = 0.001
_CHUNK = 1 << 20
# For each type: the bits that hold a value's size, and the first of them that belongs to its exponent. A subnormal
# float16 is left out, since it is common, and is normal again in the float32 that slow CPUs compute with.
_BITS = {"float32": (2**31 - 1, 1 << 23), "bfloat16": (2**15 - 1, 1 << 7), "float64": (2**63 - 1, 1 << 52)}
_PRODUCTS = ("conv", "gemm", "matmul", "linear", "fully", "addmm", "bmm", "lstm", "gru")


def subnormal_weights(model: Path, weight_files: Sequence[Path]) -> dict[str, float]:
    """Returns what share of all the model's weights is subnormal in each tensor, or nothing if they are too few."""
    counts: dict[str, int] = {}
    total = 0
    with suppress(InputError):  # The runtime has run the model, so its profile stands whatever this reader makes of it.
        _, tensors = read_weights(model, weight_files) or ("", iter(()))
        for tensor in (each for each in tensors if isinstance(each, NamedTensor)):
            total += tensor.values.size
            if count := _count(tensor.values):
                counts[tensor.name] = counts.get(tensor.name, 0) + count
        if sum(counts.values()) >= LEAST_SHARE * total:
            return {name: count / total for name, count in counts.items()}
    return {}


def _count(values: Array) -> int:
    """It looks at the bits, since arithmetic on the values would be slow for the very reason that is in question."""
    if values.dtype.name not in _BITS:
        return 0
    mask, least_normal = _BITS[values.dtype.name]
    bits = values.ravel("K").view(f"u{values.itemsize}")
    sizes = (bits[start : start + _CHUNK] & mask for start in range(0, len(bits), _CHUNK))
    return sum(int(np.count_nonzero((size > 0) & (size < least_normal))) for size in sizes)


def subnormal_finding(shares: Mapping[str, float], operators: list[OperatorReport]) -> Iterator[tuple[str, float, str]]:
    """Yields the finding's code, the time at stake and the symptom, if there are such weights."""
    if shares:
        products = [each for each in operators if _is_product((each.op or each.kernel or "").lower())]
        names = sorted(shares, key=lambda name: -shares[name])
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        symptom = f"{sum(shares.values()):.1%} of the weights are subnormal, in {', '.join(names[:3])}{more}."
        yield "subnormal-weights", sum(operator.time for operator in products or operators), symptom


def _is_product(op: str) -> bool:
    return op == "mm" or (any(word in op for word in _PRODUCTS) and "convert" not in op and "quantizelinear" not in op)
