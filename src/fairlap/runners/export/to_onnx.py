"""The steps from a traced model to an .onnx, by torch.onnx and ONNX Runtime's quantizer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from fairlap.errors import InputError
from fairlap.exporting.job import ExportStep
from fairlap.runners.export.conversion import Conversion, Step, nothing_to_quantize, steps_to_quantize
from fairlap.runners.export.embeddings import LEAST_ELEMENTS, rows_to_int8
from fairlap.runners.export.onnx_graph import convert
from fairlap.runners.export.samples import to_array

MAX_WEIGHT_BYTES = 2000 << 20  # A protobuf message ends at 2 GiB.
_FOLLOWERS = {
    "Add", "AveragePool", "Clip", "Concat", "GlobalAveragePool", "LeakyRelu", "MaxPool", "Mul", "Relu", "Resize",
    "Sigmoid",
}  # fmt: skip


def write(work: Conversion) -> None:
    if sum(weight.nbytes for weight in work.program.state_dict.values()) > MAX_WEIGHT_BYTES:
        raise InputError(f"--to onnx takes at most {MAX_WEIGHT_BYTES:,} bytes of weights. Export it in parts.")
    model, kept = convert(work)
    unquantized = work.unquantized_path()
    if work.scheme is None:
        ir.save(model, unquantized, format="protobuf")
        return
    work.send(ExportStep("Quantizing"))
    steps = list(_steps(model.graph, kept))
    if work.scheme == "int8-dynamic":  # ConvInteger is slower than a float convolution.
        steps = [step for step in steps if step.kind == "product"]
    chosen, tables = steps_to_quantize(steps, followers=work.scheme != "int8-dynamic"), _lookups(model.graph, kept)
    if not chosen:
        raise nothing_to_quantize(work.job)
    if work.scheme == "int8":
        _round_only_for(model.graph, set(chosen))
        _keep_biases_apart(model.graph, set(chosen))
        _shield_float_layers(model.graph, set(chosen))
    ir.save(model, unquantized, format="protobuf")
    if work.scheme == "fp16":
        _to_half(model.graph, {*chosen, *tables})
    else:
        _to_int8(work, unquantized, chosen, convolves=any(step.kind == "convolution" for step in steps))
        model = ir.load(work.path, format="protobuf")
        _quantize_embeddings(model.graph, tables)
    ir.passes.common.RemoveUnusedNodesPass()(model)
    ir.save(model, work.path, format="protobuf")


def _is_float32(value: Any) -> bool:
    return bool(value.dtype == ir.DataType.FLOAT)


def _steps(graph: Any, kept: set[str]) -> Iterator[Step]:
    for node in graph:
        if node.name in kept or len(node.outputs) > 1 or not _is_float32(node.outputs[0]):
            continue
        varying = [value for value in node.inputs if value is not None and value.const_value is None]
        reads = [(value.producer() or value).name for value in varying]
        rank = len(node.outputs[0].shape or ()) or None
        weighted = len(node.inputs) > 1 and varying == [node.inputs[0]]
        if node.op_type in _FOLLOWERS:
            yield Step(node.name, "follower", reads, rank)
        elif weighted and node.op_type == "Conv":
            yield Step(node.name, "convolution", reads, rank)
        elif weighted and node.op_type in ("Gemm", "MatMul") and len(node.inputs[1].shape) == 2:
            yield Step(node.name, "product", reads, rank)


def _lookups(graph: Any, kept: set[str]) -> set[str]:
    """Returns the names of the nodes that read rows of a large table."""
    gathers = [node for node in graph if node.op_type == "Gather" and not node.attributes.get_int("axis", 0)]
    tables = {node.name: node.inputs[0].const_value for node in gathers if _is_float32(node.inputs[0])}
    return {
        name
        for name, table in tables.items()
        if name not in kept and table is not None and len(table.shape) == 2 and table.size >= LEAST_ELEMENTS
    }


def _round_only_for(graph: Any, chosen: set[str]) -> None:
    """The quantizer gives a rounded tensor to all its readers. A copy for the chosen ones spares the others."""
    copies: dict[Any, Any] = {}
    for node in [node for node in graph if node.name in chosen]:
        for place, value in enumerate(node.inputs):
            if value is None or value.const_value is not None or not _is_float32(value):
                continue
            maker = value.producer()
            if maker and maker.name in chosen and maker.op_type not in ("Gemm", "MatMul"):  # It is made in 8 bits.
                continue
            if value not in copies:
                copies[value] = _add(node, f"input_{place}", "Identity", [value])
            node.replace_input_with(place, copies[value])


def _keep_biases_apart(graph: Any, chosen: set[str]) -> None:
    """On loading, ONNX Runtime joins a MatMul and an Add into a Gemm, which then runs in float. It leaves a Sum."""
    for node in graph:
        if node.name in chosen and node.op_type == "MatMul":
            for user in node.outputs[0].consumers():
                user.op_type = "Sum" if user.op_type == "Add" else user.op_type


def _shield_float_layers(graph: Any, chosen: set[str]) -> None:
    """On loading, ONNX Runtime quantizes the weights of a float layer that stands between two quantized tensors.

    It leaves the layer alone if its input comes through a Sum, which with one input is a copy.
    """
    for node in [node for node in graph if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul")]:
        if node.name not in chosen and _is_float32(node.inputs[0]) and node.inputs[-1].const_value is not None:
            node.replace_input_with(0, _add(node, "float", "Sum", [node.inputs[0]]))


def _to_int8(work: Conversion, unquantized: Path, chosen: list[str], convolves: bool) -> None:
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            sample = next(work.calibration, None)
            return None if sample is None else dict(zip(work.input_names(), map(to_array, sample), strict=True))

    options: dict[str, Any] = {"DefaultTensorType": onnx.TensorProto.FLOAT}  # For what shape inference doesn't know.
    # On x86 without VNNI, large products saturate unless the weights have only 7 bits. A transformer's signed inputs
    # are stored around 128, so that is common. A convolution's are mostly near 0, and its weights need all their bits.
    weights = {"per_channel": True, "reduce_range": not convolves}
    if work.scheme == "int8-dynamic":
        names = [*chosen, *(f"{name}_MatMul" for name in chosen)]  # It first splits each Gemm.
        quantization.quantize_dynamic(
            unquantized, work.path, ["MatMul"], nodes_to_quantize=names, extra_options=options, **weights
        )
        return
    # A product's sums come out in float at no cost, where rounding them would lose most.
    options |= {"OpTypesToExcludeOutputQuantization": ["Gemm", "MatMul"]}
    quantization.quantize_static(
        unquantized, work.path, Reader(), op_types_to_quantize=["Conv", "Gemm", "MatMul", *_FOLLOWERS],
        nodes_to_quantize=chosen, activation_type=quantization.QuantType.QUInt8, extra_options=options, **weights,
    )  # fmt: skip


def _to_half(graph: Any, chosen: set[str]) -> None:
    """ONNX Runtime's own converter also rounds what passes between the nodes that it is told to leave."""
    halves: dict[Any, Any] = {}  # By the float32 value.
    for node in [node for node in graph if node.name in chosen]:
        for place, value in enumerate(node.inputs[: 1 if node.op_type == "Resize" else None]):  # Its scales stay.
            if value is None or not _is_float32(value):
                continue
            if value not in halves and value.const_value is not None:
                halves[value] = _constant(graph, f"{value.name}_half", value.const_value.numpy().astype("float16"))
            elif value not in halves:
                halves[value] = _add(node, f"half_{place}", "Cast", [value], to=ir.DataType.FLOAT16)
            node.replace_input_with(place, halves[value])
        # The node becomes the cast of its own result, which is dropped if only other chosen nodes read it.
        attributes = {name: each.value for name, each in node.attributes.items()}
        halves[node.outputs[0]] = _add(node, "half", node.op_type, node.inputs, **attributes)
        _turn_into(node, "Cast", [halves[node.outputs[0]]], to=ir.DataType.FLOAT)


def _quantize_embeddings(graph: Any, lookups: set[str]) -> None:
    made = {}
    for node in [node for node in graph if node.name in lookups]:
        table, indices = node.inputs
        if table not in made:
            parts = zip(("int8", "scales"), rows_to_int8(table.const_value.numpy()), strict=True)
            made[table] = [_constant(graph, f"{table.name}_{part}", values) for part, values in parts]
        rows = _add(node, "rows", "Gather", [made[table][0], indices])
        scales = _add(node, "scales", "Gather", [made[table][1], indices])
        _turn_into(node, "Mul", [_add(node, "floats", "Cast", [rows], to=ir.DataType.FLOAT), scales])


def _constant(graph: Any, name: str, values: Any) -> Any:
    graph.register_initializer(value := ir.val(name, const_value=ir.tensor(values, name=name)))
    return value


def _add(before: Any, ending: str, op: str, inputs: Any, **attributes: Any) -> Any:
    """Returns the output of a new node, which is named after the one that it stands before."""
    node = ir.node(op, inputs, attributes, name=f"{before.name}_{ending}")
    node.outputs[0].name = f"{node.name}:0"
    before.graph.insert_before(before, node)
    return node.outputs[0]


def _turn_into(node: Any, op: str, inputs: list[Any], **attributes: int) -> None:
    node.op_type = op
    node.attributes.clear()
    node.attributes.update({name: ir.AttrInt64(name, value) for name, value in attributes.items()})
    node.resize_inputs(len(inputs))
    for place, value in enumerate(inputs):
        node.replace_input_with(place, value)
