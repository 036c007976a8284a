"""The weights of a .pte or .ptd file, as arrays that map the file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fairlap.formats.dtypes import dtype_of
from fairlap.formats.flatbuffer import mapped
from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import Array, from_memory_order
from fairlap.runtimes.executorch.formats import pte, xnnpack
from fairlap.runtimes.support import FileWeights, NamedTensor, UnreadWeights

_WEIGHTED = ("FullyConnected", "Conv2d", "DepthwiseConv2d", "ConvTranspose2d")
_RIGHT_OPERAND = {"mm": 1, "bmm": 1, "addmm": 2}


Named = dict[str, memoryview]
_NOT_GIVEN = UnreadWeights("their bytes are in a .ptd file that was not given with --weights")


def read_weights(path: Path, weight_files: Sequence[Path]) -> FileWeights | None:
    """Returns the type and the tensors of a .pte or a .ptd, or None for any other file."""
    start = read_start(path)
    binary = b"\0" in start[:4]  # A text file can have the same letters where the identifier stands.
    if path.suffix == ".pte" or (binary and pte.is_program(start)):
        return "pte", _read_pte(path, weight_files)
    if path.suffix == ".ptd" or (binary and start[4:8] == b"FT01"):
        return "ptd", _read_ptd(path)
    return None


def _read_ptd(path: Path) -> Iterator[NamedTensor | UnreadWeights]:
    weights = pte.read_weights(path)
    with mapped(path, pte.ADVICE) as data:
        for name, weight in weights.items():
            if weight.layout:
                yield NamedTensor(name, _array(weight.data.of(data), weight.layout))
            else:
                yield UnreadWeights(f"only the model knows their shapes (give MODEL.pte --weights {path.name})")


def _read_pte(path: Path, weight_files: Sequence[Path]) -> Iterator[NamedTensor | UnreadWeights]:
    """Yields each constant once, however many methods or partitions share it."""
    program = pte.read_program(path)
    named: Named = {}
    for file in weight_files:
        weights = pte.read_weights(file)
        with mapped(file, pte.ADVICE) as data:
            named |= {name: weight.data.of(data) for name, weight in weights.items()}
    with mapped(path, pte.ADVICE) as data:
        named |= {name: span.of(data) for name, span in program.named_data.items()}
        seen: set[object] = set()
        several = sum(bool(plan.instructions) for plan in program.plans) > 1
        for plan in program.plans:
            prefix = f"{plan.name}/" if several or not plan.instructions else ""
            yield from _undelegated(plan, prefix, data, named, seen)
            for index, partition in enumerate(plan.partitions):
                if partition.graph:
                    blob = partition.blob.of(data)
                    yield from _delegated(partition.graph, f"{prefix}xnn{index}/", blob, named, seen)
                else:
                    yield UnreadWeights(f"they are in {partition.backend}'s own format")


def _undelegated(
    plan: pte.ExecutionPlan, prefix: str, data: memoryview, named: Named, seen: set[object]
) -> Iterator[NamedTensor | UnreadWeights]:
    users = {
        index: plan.op_of(step)
        for step in reversed(plan.instructions)
        if step.kind == "kernel"
        for index in plan.tensors(step.arguments)
    }
    axes = dict(_operand_axes(plan))
    for index, tensor in enumerate(plan.values):
        if not isinstance(tensor, pte.PteTensor) or not (tensor.data or tensor.external):
            continue
        if (key := (tensor.data or tensor.name, tensor.shape)) not in seen:
            seen.add(key)
            stored = tensor.data.of(data) if tensor.data else named.get(tensor.name)
            name = tensor.name or f"{prefix}{users.get(index, 'constant')}#{index}"
            yield _NOT_GIVEN if stored is None else NamedTensor(name, _array(stored, tensor), axes.get(index))


def _operand_axes(plan: pte.ExecutionPlan) -> Iterator[tuple[int, int]]:
    """The values whose user says which axis holds the output channels, each with that axis."""
    for step in plan.instructions:
        if graph := plan.graph_of(step):
            given = {index: graph.values[index].argument for index in graph.inputs if index in graph.values}
            for node in graph.nodes:
                if (axis := _output_axis(node)) is not None and node.inputs[1:] and node.inputs[1] in given:
                    yield step.arguments[given[node.inputs[1]]], axis
        op = plan.op_of(step)
        if op in _RIGHT_OPERAND and len(step.arguments) > _RIGHT_OPERAND[op]:
            yield step.arguments[_RIGHT_OPERAND[op]], -1
        elif plan.is_transposed_convolution(step):
            yield step.arguments[1], 1


def _delegated(
    graph: xnnpack.XnnGraph, prefix: str, blob: memoryview, named: Named, seen: set[object]
) -> Iterator[NamedTensor | UnreadWeights]:
    for place, node in enumerate(graph.nodes):
        for position, value in enumerate(graph.values[index] for index in node.inputs):
            if value.constant is None:
                continue
            constant = graph.constants[value.constant]
            if (key := (constant.key or (prefix, value.constant), value.shape)) in seen:
                continue
            seen.add(key)
            inline = blob[constant.offset : constant.offset + constant.size]
            stored = named.get(constant.key) if constant.key else inline
            role = (".input", "", ".bias")[position] if node.op in _WEIGHTED else f".input{position}"
            if stored is None:
                yield _NOT_GIVEN
            elif value.dtype not in xnnpack.STORED_AS:
                yield UnreadWeights(f"they have XNNPACK's type {value.dtype}")
            else:
                axis = _output_axis(node) if position == 1 else None
                yield NamedTensor(f"{prefix}{node.op}#{place}{role}", _xnnpack_array(stored, value), axis)


def _output_axis(node: xnnpack.XnnNode) -> int | None:
    """Of the node's second input. mm and addmm keep PyTorch's (in, out), where linear has (out, in)."""
    return {
        "FullyConnected": -1 if node.transposed else 0,
        "BatchMatrixMultiply": -2 if node.transposed else -1,
        "DepthwiseConv2d": -1,
    }.get(node.op)


def _xnnpack_array(stored: memoryview, value: xnnpack.XnnValue) -> Array:
    dtype, _ = xnnpack.STORED_AS[value.dtype]
    if dtype != "int4":
        return _array(stored, pte.PteTensor(dtype, value.shape, ()))
    # Two to a byte, the low half first, each offset by 8. A row starts on a new byte.
    width = math.prod(value.shape[1:])
    pairs = _array(stored, pte.PteTensor("uint8", (value.shape[0], (width + 1) // 2), ()))
    halves = np.stack([pairs & 15, pairs >> 4], axis=-1).reshape(len(pairs), -1)[:, :width]
    return (halves.view(np.int8) - 8).reshape(value.shape).astype(dtype_of("int4"))


def _array(stored: memoryview, tensor: pte.PteTensor) -> Array:
    if len(stored) < tensor.size:
        raise ValueError("the bytes of a weight are not all there")
    return from_memory_order(stored[: tensor.size], tensor.dtype, tensor.shape, tensor.dim_order)
