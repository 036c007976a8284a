"""Which node of an XNNPACK graph each of its timed operators is.

XNNPACK names an operator by its kernel alone. It runs a graph's nodes in order, but first merges, drops and renames
some. So each node becomes a slot that lists the kernels it can run as, and whether it can vanish. Every way to fill
the slots with the events in order is a possible truth, and an event's candidates are its slots in any of them.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fairlap.runtimes.executorch.formats.xnnpack import XnnGraph, XnnNode

_MATRIX = ("Fully Connected", "Dynamic Fully Connected", "Batch Matrix Multiply")
_COPY = ("Copy", "Static Reshape", "Static Expand Dims")
# By node: what the model calls it, and the kernels that it can run as.
_STRUCTURAL = {
    "Conv2d": ("convolution", ("Convolution",)),
    "DepthwiseConv2d": ("convolution", ("Convolution",)),
    "ConvTranspose2d": ("convolution", ("Deconvolution",)),
    "FullyConnected": ("linear", _MATRIX),
    "BatchMatrixMultiply": ("bmm", _MATRIX),
    "ScaledDotProductAttention": ("scaled_dot_product_attention", ("Scaled Dot-Product Attention",)),
    "Softmax": ("softmax", ("Softmax",)),
    "AvgPooling2d": ("avg_pool2d", ("Average Pooling",)),
    "GlobalAvgPooling2d": ("mean", ("Mean", "Mean Squared", "Global Average Pooling")),
    "MaxPooling2d": ("max_pool2d", ("Max Pooling",)),
    "ArgMaxPooling2d": ("max", ("ArgMax Pooling",)),
    "StaticResizeBilinear2D": ("upsample_bilinear2d", ("Resize Bilinear",)),
    "StaticConstantPad": ("constant_pad_nd", ("Constant Pad",)),
    "StaticTranspose": ("permute_copy", ("Transpose", "Copy")),
    "StaticReshape": ("view_copy", _COPY),
    "StaticSlice": ("slice_copy", ("Slice",)),
    "Copy": ("clone", _COPY),
    **{f"Concatenate{count}": ("cat", ("Copy",)) for count in range(2, 6)},
}
_ELEMENTWISE = {
    "Add": ("add", ("Add",)),
    "Subtract": ("sub", ("Subtract",)),
    "Multiply": ("mul", ("Multiply", "Square")),
    "Div": ("div", ("Divide",)),
    "Minimum": ("minimum", ("Minimum",)),
    "Maximum": ("maximum", ("Maximum",)),
    "PReLU": ("prelu", ("PReLU",)),
    "Clamp": ("clamp", ("Clamp", "Copy")),
    "Convert": ("convert", ("Convert",)),
    "Abs": ("abs", ("Abs",)),
    "ApproxGelu": ("gelu", ("ApproxGELU", "GELU")),
    "Gelu": ("gelu", ("GELU", "ApproxGELU")),
    "Ceiling": ("ceil", ("Ceiling",)),
    "Cos": ("cos", ("Cosine",)),
    "ELU": ("elu", ("ELU",)),
    "Exp": ("exp", ("Exp",)),
    "Floor": ("floor", ("Floor",)),
    "Hardswish": ("hardswish", ("HardSwish",)),
    "LeakyReLU": ("leaky_relu", ("LeakyReLU", "Leaky ReLU")),
    "Log": ("log", ("Log",)),
    "Negate": ("neg", ("Negate",)),
    "ReciprocalSquareRoot": ("rsqrt", ("Reciprocal Square Root",)),
    "Sigmoid": ("sigmoid", ("Sigmoid",)),
    "Sin": ("sin", ("Sine",)),
    "Square": ("pow", ("Square",)),
    "SquareRoot": ("sqrt", ("Square Root",)),
    "Tanh": ("tanh", ("TanH",)),
}
_NODES = _STRUCTURAL | _ELEMENTWISE
_LOOKUP = ("Invalid Unary Op", "Unary Elementwise")  # A lookup table has no name of its own.
_KNOWN = {kernel for _, kernels in _NODES.values() for kernel in kernels}.union(_LOOKUP)
PRODUCTS = {"Conv2d", "DepthwiseConv2d", "ConvTranspose2d", "FullyConnected", "BatchMatrixMultiply"}
PACKING = "Pack LH"  # On Arm, XNNPACK adds it before a matrix product.
_MOST_KERNELS_A_SLOT = 8  # Its own, and a conversion or a packing of each input and output.
_MERGED = {"Clamp", "Copy", "Convert", "Negate", "Square", "StaticConstantPad", "StaticReshape", "StaticTranspose"}
_SIMPLIFIED = ("Add", "Subtract", "Negate", "Clamp", "Copy")  # What x + -y, 0 - x, max(x, 0) and x * 1 become.


@dataclass(frozen=True)
class ExpectedKernel:
    node: XnnNode
    kernels: frozenset[str] | None  # None for a node from a newer ExecuTorch, which may be any.
    optional: bool
    quantized: bool | None = None  # Known for products, whose kernels name their types.
    activation: bool = False  # The activation that export merged into the node, which XNNPACK may split off again.

    @property
    def op(self) -> str:
        return "clamp" if self.activation else _NODES.get(self.node.op, (self.node.op,))[0]


def family(kernel: str) -> str:
    """Returns a kernel's family, such as Fully Connected for "Fully Connected (NC, F32) GEMM"."""
    return kernel.partition(" (")[0]


def align(graph: XnnGraph, kernels: Sequence[str]) -> list[list[ExpectedKernel | None]] | None:
    """Returns each kernel's candidates, or None if the graph can't have run so.

    A set of positions among the kernels is the bits of an integer, so that a graph of thousands takes milliseconds.
    """
    slots = list(_expected_kernels(graph))
    if len(kernels) > _MOST_KERNELS_A_SLOT * len(slots):
        return None
    places: dict[str, int] = {}
    for index, kernel in enumerate(kernels):
        places[kernel] = places.get(kernel, 0) | 1 << index
    halves = any(value.dtype in ("fp16", "bf16") for value in graph.values.values())
    added = sum(
        bits for name, bits in places.items() if family(name) not in _KNOWN or (halves and family(name) == "Convert")
    )
    fits = [sum(bits for name, bits in places.items() if _fits(slot, name)) for slot in slots]

    # Bit j of before[i]: the first i slots can account for the first j kernels.
    before = [_forward(1, added)]
    for slot, bits in zip(slots, fits, strict=True):
        before.append(_forward((before[-1] & bits) << 1 | (before[-1] if slot.optional else 0), added))
    if not before[-1] >> len(kernels):
        return None
    candidates: list[list[ExpectedKernel | None]] = [[] for _ in kernels]
    # Bit j of after: the slots from here on can account for the kernels from j on.
    after = _backward(1 << len(kernels), added)
    unslotted = before[-1] & added & after >> 1
    for slot, bits, reached in zip(slots[::-1], fits[::-1], before[-2::-1], strict=True):
        for index in _indices(reached & bits & after >> 1):
            candidates[index].append(slot)
        after = _backward(after >> 1 & bits | (after if slot.optional else 0), added)
        unslotted |= reached & added & after >> 1
    for index in _indices(unslotted):
        candidates[index].append(None)
    return candidates


def _expected_kernels(graph: XnnGraph) -> Iterator[ExpectedKernel]:
    # A chain of elementwise nodes from one 8-bit tensor to another becomes a single lookup table.
    tables = any(value.dtype in ("qint8", "quint8") for value in graph.values.values())
    negated = {node.output for node in graph.nodes if node.op == "Negate"}
    for node in graph.nodes:
        if node.op not in _NODES:
            yield ExpectedKernel(node, None, optional=True)
            continue
        kernels, optional, quantized = set(_NODES[node.op][1]), node.op in _MERGED, None
        inputs = [graph.values[index] for index in node.inputs]
        if node.op in PRODUCTS and len(inputs) > 1:
            quantized = None if node.op == "BatchMatrixMultiply" else inputs[1].dtype.startswith("q")
            if node.op == "Conv2d" and inputs[1].shape[1:3] == (1, 1):
                kernels.update(_MATRIX)
        elif node.op in _ELEMENTWISE:
            scalar = any(value.constant and math.prod(value.shape) == 1 for value in inputs)
            trivial = len(inputs) == 2 and (scalar or node.inputs[0] == node.inputs[1])
            kernels.update(_SIMPLIFIED if trivial or negated.intersection(node.inputs) else ())
            kernels.update(_LOOKUP if tables else ())
            optional |= trivial or tables
        yield ExpectedKernel(node, frozenset(kernels), optional, quantized)
        if node.clamped and node.op != "Clamp":
            yield ExpectedKernel(node, frozenset({"Clamp"}), optional=True, activation=True)


def _fits(slot: ExpectedKernel, kernel: str) -> bool:
    name = family(kernel)
    if slot.kernels is None:
        return True
    if name not in _KNOWN:  # From another version of XNNPACK.
        return name != PACKING
    return name in slot.kernels and slot.quantized in (None, bool(re.search(r", P?Q", kernel)))


def _forward(positions: int, added: int) -> int:
    while (more := positions | (positions & added) << 1) != positions:
        positions = more
    return positions


def _backward(positions: int, added: int) -> int:
    while (more := positions | positions >> 1 & added) != positions:
        positions = more
    return positions


def _indices(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
