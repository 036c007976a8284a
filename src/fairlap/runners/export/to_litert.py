"""The steps from a traced model to a .tflite, by litert-torch and ai-edge-quantizer."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import litert_torch
from ai_edge_litert.schema_py_generated import BuiltinOperator
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import quantizer

from fairlap.exporting.job import ExportStep
from fairlap.formats.module_names import module_tag, tagged_module
from fairlap.runners.export.conversion import Conversion, Step, nothing_to_quantize, steps_to_quantize
from fairlap.runners.export.embeddings import LEAST_ELEMENTS
from fairlap.runners.export.kept import module_of, op_of
from fairlap.runners.export.samples import to_array

_OPS: dict[int, str] = {number: name for name, number in vars(BuiltinOperator).items() if name.isupper()}
_CONVOLUTIONS = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"}
_FOLLOWERS = {
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "HARD_SWISH", "LOGISTIC", "MAX_POOL_2D", "MEAN", "MUL", "PAD", "PADV2",
    "RELU", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "TRANSPOSE",
}  # fmt: skip
_WEIGHTED = re.compile(r"conv|linear|matmul|embedding|^(add)?mm")  # PyTorch's operators.
_FLOAT32 = 0  # In the schema.


def write(work: Conversion) -> None:
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(work.converted(_convert)))
    _name_operators(model)
    _name_ports(model, work.input_names())
    flatbuffer_utils.write_model(model, str(work.unquantized_path()))
    if work.scheme:
        work.send(ExportStep("Quantizing"))
        _quantize(work, model)


def _convert(work: Conversion) -> bytes:
    flat = work.flattened()
    for node in flat.module.graph.nodes:  # The converter names each tensor after the classes in this stack.
        node.meta["nn_module_stack"] = {node.name: ("", f"{module_tag(module_of(node))}/{op_of(node)}")}
    work.send(ExportStep("Converting"))
    # Without enable_x64, token ids would become int32, and the variants of a model would take different inputs.
    return bytes(litert_torch.convert(flat.module, flat.args, enable_x64=True).model_content())


def _op(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    return _OPS.get(max(code.builtinCode, code.deprecatedBuiltinCode), "CUSTOM")


def _name_operators(model: Any) -> None:
    """Gives each output one module's tag, where the converter joined the names of all that it fused."""
    operators = [(graph, operator) for graph in model.subgraphs for operator in graph.operators or ()]
    readers = Counter(graph.tensors[index] for graph, operator in operators for index in operator.inputs if index >= 0)
    for number, (graph, operator) in enumerate(operators):
        op, by_weights = _op(model, operator), []
        if op in {"FULLY_CONNECTED", *_CONVOLUTIONS} and readers[weights := graph.tensors[operator.inputs[1]]] == 1:
            by_weights = _modules_in(weights, only_weighted=True)[:1]
        for place, index in enumerate(operator.outputs):
            output = graph.tensors[index]
            modules = set(_modules_in(output, only_weighted=True) or _modules_in(output, only_weighted=False)[:1])
            # Layers that read one input have each other's tags, and the model's own outputs have none.
            modules = modules if len(modules) == 1 else set(by_weights)
            tag = f"{module_tag(modules.pop())}/" if modules else ""
            output.name = f"{tag}{op}_{number}{f'_{place}' if place else ''}".encode()


def _modules_in(tensor: Any, *, only_weighted: bool) -> list[str]:
    """Returns the modules that the converter put in a tensor's name, in its order."""
    parts = (p for p in tensor.name.decode().split(";") if not only_weighted or _WEIGHTED.match(p.rpartition("/")[2]))
    return [module for part in parts if (module := tagged_module(part)) is not None]


def _name_ports(model: Any, names: list[str]) -> None:
    """Puts inputs and outputs back in the model's order, and gives the inputs its names."""
    [signature] = model.signatureDefs
    graph = model.subgraphs[signature.subgraphIndex]
    for ports in (signature.inputs, signature.outputs):
        ports.sort(key=lambda port: int(port.name.rpartition(b"_")[2]))
    graph.inputs, graph.outputs = (
        [port.tensorIndex for port in each] for each in (signature.inputs, signature.outputs)
    )
    if not all(re.fullmatch(r"\D*\d+", name) for name in names):  # A reader would sort those by their numbers.
        for port, name in zip(signature.inputs, names, strict=True):
            port.name = name.encode()


def _steps(model: Any, work: Conversion) -> Iterator[tuple[str, Step]]:
    """Yields each operator of the main graph that could be quantized and can't be a kept one, with its type."""
    graph = model.subgraphs[0]
    varying = {*graph.inputs, *(index for operator in graph.operators for index in operator.outputs)}
    for operator in graph.operators:
        op, output = _op(model, operator), graph.tensors[operator.outputs[0]]
        module = tagged_module(name := output.name.decode())
        if output.type != _FLOAT32 or (module is not None and module in work.kept):
            continue
        reads = [graph.tensors[index].name.decode() for index in operator.inputs if index in varying]
        weights = graph.tensors[operator.inputs[1]] if len(operator.inputs) > 1 else None
        if op in _FOLLOWERS:
            yield op, Step(name, "follower", reads, len(output.shape))
        elif weights is None or operator.inputs[1] in varying or (module is None and work.job.keep_float):
            continue
        elif op in _CONVOLUTIONS:
            yield op, Step(name, "convolution", reads, len(output.shape))
        elif op == "FULLY_CONNECTED" or (op == "EMBEDDING_LOOKUP" and math.prod(weights.shape) >= LEAST_ELEMENTS):
            yield op, Step(name, "product", reads, len(output.shape))


def _quantize(work: Conversion, model: Any) -> None:
    steps = list(_steps(model, work))
    if work.scheme == "int8-dynamic":  # XNNPACK has no such kernel for a depthwise convolution.
        steps = [(op, step) for op, step in steps if op != "DEPTHWISE_CONV_2D"]
    if not (chosen := set(steps_to_quantize((step for _, step in steps), followers=work.scheme == "int8"))):
        raise nothing_to_quantize(work.job)
    recipe = quantizer.Quantizer(str(work.unquantized_path()))
    for op in sorted({op for op, step in steps if step.name in chosen}):
        names = "|".join(re.escape(step.name) for kind, step in steps if kind == op and step.name in chosen)
        scope = f"^(?:{names});", "CONV_2D_TRANSPOSE" if op == "TRANSPOSE_CONV" else op
        if work.scheme == "fp16":
            recipe.add_weight_only_config(*scope, 16, algorithm_key=quantizer.AlgorithmName.FLOAT_CASTING)
        elif work.scheme == "int8-dynamic" or op == "EMBEDDING_LOOKUP":
            recipe.add_dynamic_config(*scope, 8)
        else:
            recipe.add_static_config(*scope, 8, 8)
    ranges = None
    if recipe.need_calibration:
        [signature] = model.signatureDefs
        inputs = [port.name.decode() for port in signature.inputs]
        samples = [dict(zip(inputs, map(to_array, sample), strict=True)) for sample in work.calibration]
        ranges = recipe.calibrate({signature.signatureKey.decode(): samples}, num_threads=1)
    quantized = recipe.quantize(ranges, enable_progress_bar=False, enable_progress_report=False)
    work.path.write_bytes(quantized.quantized_model)
