"""A float ONNX graph that ONNX Runtime runs quickly, with a PyTorch module in each node's name."""

import ast
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import onnx
import onnx_ir as ir
import torch
from onnxscript import optimizer

from fairlap.exporting.job import ExportStep
from fairlap.exporting.rewrites import changes_nothing
from fairlap.formats.module_names import common_start, module_tag, plain_path
from fairlap.runners.export.conversion import Conversion

OPSET = 20  # The first with Gelu.
_MODULES = "fairlap.modules"
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")


class _Traced(NamedTuple):
    """A node as the converter first made it. Optimizing replaces nodes, but keeps the names of their outputs."""

    op: str
    module: str | None
    reads: list[str]


def convert(work: Conversion) -> tuple[Any, set[str]]:
    """Returns the model, and the names of the nodes that are to stay in float."""
    model = ir.from_proto(onnx.load_from_string(work.converted(_convert)))
    modules = {node.name: json.loads(node.metadata_props[_MODULES]) for node in model.graph}
    ir.passes.common.ClearMetadataAndDocStringPass()(model)  # The stack traces hold paths of this machine.
    return model, {name for name, paths in modules.items() if any(path in work.kept for path in paths)}


def _convert(work: Conversion) -> bytes:
    flat = work.flattened()
    program = flat.trace(flat.module)
    work.send(ExportStep("Converting"))
    outputs = [f"output_{place}" for place in range(len(program.graph_signature.user_outputs))]
    model = torch.onnx.export(
        program,
        input_names=work.input_names(),
        output_names=outputs,
        opset_version=OPSET,
        optimize=False,
        verbose=False,
    ).model
    traced = {value.name: _describe(node) for node in model.graph for value in node.outputs}
    optimizer.optimize(model)
    if "fuse" in work.job.rewrites:
        _fuse_attention(model)
    _name_nodes(model.graph, traced)
    _keep_norms_apart(model.graph)
    return bytes(ir.to_proto(model).SerializeToString())


def _describe(node: Any) -> _Traced:
    scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))  # The last is the node.
    module = plain_path(scopes[-2]) if len(scopes) > 1 else None
    return _Traced(node.op_type, module, [value.name for value in node.inputs if value is not None])


def _fuse_attention(model: Any) -> None:
    """The projections stay apart, since the fused operator for 8 bits takes no mask of four axes."""
    from onnxscript.rewriter.ort_fusions import mha, mha_bias, mha_scale, sdpa, sdpa_via_mha, shape_optimization

    shape_optimization.rules.apply_to_model(model)
    optimizer.optimize(model)
    if not sdpa.fuse_sdpa(model, apply_shape_inference=True):
        raise changes_nothing("fuse")
    for fuse in (mha.fuse_mha1, mha.fuse_mha2, mha_scale.fuse_mha_scale, mha_bias.fuse_mha_bias):
        fuse(model)
    sdpa_via_mha.replace_sdpa_by_mha(model)
    optimizer.optimize(model)


def _keep_norms_apart(graph: Any) -> None:
    """On loading, ONNX Runtime joins an Add and a layer norm into a slower operator. It leaves a Sum alone."""
    for norm in graph:
        before = norm.inputs[0].producer() if norm.op_type == "LayerNormalization" else None
        if before and before.op_type == "Add" and all(each.shape and len(each.shape) == 3 for each in before.inputs):
            before.op_type = "Sum"


def _name_nodes(graph: Any, traced: dict[str, _Traced]) -> None:
    """Each node also notes its modules. Outputs are named too, since the runtime names some fusions after them."""
    present = {value.name for node in graph for value in (*node.inputs, *node.outputs) if value is not None}
    modules = {node: _modules(node, traced, present) for node in graph}
    for number, (node, paths) in enumerate(modules.items()):
        common = ".".join(common_start(path.split(".") for path in paths))
        node.name = f"{f'{module_tag(common)}/' if paths else ''}{node.op_type}_{number}"
        for place, value in enumerate(node.outputs):
            if value.name and not value.is_graph_output():
                value.name = f"{node.name}:{place}"
        node.metadata_props[_MODULES] = json.dumps(sorted(paths))


def _modules(node: Any, traced: dict[str, _Traced], present: set[str]) -> set[str]:
    """Returns the modules that a node works for. A convolution that took in its batch norm is still its own."""

    def replaced(name: str) -> Iterator[_Traced]:
        waiting, seen = [name], {name}
        for each in waiting:
            if each in traced:
                yield traced[each]
                waiting += (new := {*traced[each].reads} - present - seen)
                seen |= new

    found = [each for each in replaced(node.outputs[0].name) if each.module is not None]
    if not found:  # A rewrite made both the node and its output.
        found = [_describe(node)]
    alike = [each for each in found if each.op in _WEIGHTED] or [each for each in found if each.op == node.op_type]
    return {each.module for each in alike or found[:1] if each.module is not None}
