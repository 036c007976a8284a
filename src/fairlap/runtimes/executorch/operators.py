"""Describes what a method's instructions and XNNPACK's nodes do: their shapes, their work and their origin."""

import math
from collections.abc import Sequence
from dataclasses import asdict

from msgspec.structs import replace

from fairlap.record.trace import Conversion, Operator
from fairlap.runtimes.executorch.alignment import PACKING, PRODUCTS, ExpectedKernel, family
from fairlap.runtimes.executorch.formats import dataflow, pte, xnnpack
from fairlap.runtimes.executorch.formats.xnnpack import STORED_AS
from fairlap.runtimes.executorch.origins import Origin, Origins, agreed, is_quantizing


def describe_instruction(plan: pte.ExecutionPlan, index: int, origins: Origins) -> Operator:
    """Returns the operator for a kernel call, or for a delegate call whose inside is unknown."""
    step = plan.instructions[index]
    inputs, outputs = ([_tensor(plan, i) for i in indices] for indices in dataflow.reads_and_writes(plan, step))
    operator = Operator(
        input_shapes=[tensor.shape for tensor in inputs],
        output_shapes=[tensor.shape for tensor in outputs],
        bounded=any(tensor.dynamic for tensor in inputs + outputs),
        dtype=next((tensor.dtype for tensor in inputs + outputs), None),
        delegated=step.kind == "delegate",
        **asdict(origins.of_instruction(index)),
    )
    if step.kind == "delegate":
        partition = plan.partitions[step.target]
        operator.op, operator.kernel, operator.backend = "delegate", "DELEGATE_CALL", partition.backend
        operator.output_shapes = operator.output_shapes if partition.graph else []  # Inputs are among them.
        return operator
    name = plan.operators[step.target]
    operator.op, operator.kernel = pte.op_of(name), name.rpartition("::")[2]
    operator.reason = origins.reason_for(index, operator.op)
    if conversion := _kernel_conversion(operator.op, inputs, outputs):
        return replace(operator, conversion=conversion, **(asdict(Origin()) if conversion == "quantization" else {}))
    transposed = plan.is_transposed_convolution(step)
    if not operator.bounded and outputs and (terms := _terms(operator.op, transposed, inputs, outputs[0])):
        operator.operations = 2 * terms
        operator.bytes = sum(tensor.size for tensor in inputs + outputs)
    return operator


def describe_xnnpack(
    kernel: str, candidates: Sequence[ExpectedKernel | None], graph: xnnpack.XnnGraph, bounded: bool, origins: Origins
) -> Operator:
    """Returns an operator with only the facts that hold for every node that the kernel may have been."""
    options = [_describe_slot(slot, graph, bounded, origins) if slot else _added(kernel) for slot in candidates]
    facts = {name: agreed(getattr(option, name) for option in options) for name in Operator.__struct_fields__}
    operator = Operator(**{name: fact for name, fact in facts.items() if fact is not None})
    return replace(operator, kernel=kernel, backend=xnnpack.BACKEND, delegated=True)


def node_conversion(node: xnnpack.XnnNode) -> Conversion | None:
    """Returns the kind of conversion that a node is, or None if it is none."""
    if node.op == "Convert":
        return "quantization"
    inserted = node.debug_handle == xnnpack.NO_HANDLE
    return "layout" if inserted and node.op in ("StaticTranspose", "StaticReshape") else None


def _added(kernel: str) -> Operator:
    conversions: dict[str, Conversion] = {PACKING: "layout", "Convert": "quantization"}
    return Operator(conversion=conversions.get(family(kernel)))


def _describe_slot(slot: ExpectedKernel, graph: xnnpack.XnnGraph, bounded: bool, origins: Origins) -> Operator:
    node = slot.node
    outputs = [] if node.output is None else [graph.values[node.output]]
    inputs = outputs if slot.activation else [graph.values[index] for index in node.inputs]
    origin = origins.of_activation(node.debug_handle) if slot.activation else origins.of(node.debug_handle)
    conversion = node_conversion(node)
    operator = Operator(
        op=slot.op,
        conversion=conversion,
        input_shapes=[value.shape for value in inputs],
        output_shapes=[value.shape for value in outputs],
        bounded=bounded,
        dtype=next((STORED_AS.get(value.dtype, (value.dtype,))[0] for value in inputs), None),
        **asdict(Origin() if conversion else origin),
    )
    product = node.op in PRODUCTS and not slot.activation and len(inputs) > 1 and outputs
    if product and not bounded and all(value.dtype in STORED_AS for value in inputs + outputs):
        operator.operations = 2 * _node_terms(node.op, inputs[0].shape, inputs[1].shape, outputs[0].shape)
        operator.bytes = sum(math.prod(value.shape) * STORED_AS[value.dtype][1] for value in inputs + outputs) // 8
    return operator


def _node_terms(op: str, first: tuple[int, ...], weights: tuple[int, ...], output: tuple[int, ...]) -> int:
    """The multiply-adds of a product. Channels come last."""
    if op == "BatchMatrixMultiply":
        return math.prod(output) * math.prod(first[-1:])
    return math.prod((first if op == "ConvTranspose2d" else output)[:-1]) * math.prod(weights)


def _terms(op: str, transposed: bool, inputs: list[pte.PteTensor], output: pte.PteTensor) -> int | None:
    """The multiply-adds of a kernel that is a product. Channels come second."""
    if len(inputs) < 2:
        return None
    if op == "convolution":
        shape = inputs[0].shape if transposed else output.shape
        return math.prod(shape[:1] + shape[2:]) * math.prod(inputs[1].shape)
    if op in ("mm", "bmm", "addmm", "linear"):
        return math.prod(output.shape) * math.prod(inputs[op == "addmm"].shape[-1:])
    return None


def _kernel_conversion(op: str, inputs: list[pte.PteTensor], outputs: list[pte.PteTensor]) -> Conversion | None:
    if is_quantizing(op):
        return "quantization"
    reordered = inputs and outputs and inputs[0].dim_order != outputs[0].dim_order
    return "layout" if "dim_order" in op and reordered else None


def _tensor(plan: pte.ExecutionPlan, index: int) -> pte.PteTensor:
    tensor = plan.values[index]
    assert isinstance(tensor, pte.PteTensor)
    return tensor
