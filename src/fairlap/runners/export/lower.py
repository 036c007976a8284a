"""From an exported program to the .pte, and the names of its modules."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import executorch.extension.pybindings.portable_lib
import executorch.kernels.quantized  # noqa: F401  Registers the quantized operators, after portable_lib.
import msgspec
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch.utils import _pytree as pytree

from fairlap.formats.companions import companion
from fairlap.formats.module_names import DelegateHandles, EdgeNode, MethodOrigins, as_handles, op_name, source_line
from fairlap.runners.export.kept import module_of
from fairlap.runners.export.xnnpack_passes import only_needed_passes

_NOT_OPERATORS = ("alloc", "view", "executorch_call_delegate")


@only_needed_passes()
def lower(program: Any, model: Path, *, delegate: bool, etrecord: bool = False) -> None:
    edge = to_edge_transform_and_lower(
        program,
        partitioner=[XnnpackPartitioner()] if delegate else [],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
        generate_etrecord=etrecord,
    )
    # Without this pass, the file leaves out the values that a model's state starts from.
    config = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass([""])])
    save(edge.to_executorch(config), model, etrecord=etrecord)


def save(lowered: Any, model: Path, *, etrecord: bool = False) -> None:
    """Writes the program and its module names. Only the full ETRecord needs generate_etrecord in lowering."""
    with model.open("wb") as stream:
        lowered.write_to_file(stream)
    methods = {name: _origins(lowered, name) for name in sorted(lowered.methods)}
    companion(model, "modules").write_bytes(msgspec.json.encode(methods))
    if etrecord:
        lowered.get_etrecord().save(str(companion(model, "etrecord")))


def _origins(lowered: Any, method: str) -> MethodOrigins:
    nodes = defaultdict(list)
    module = lowered.exported_program(method).graph_module
    for each in module.graph.nodes:
        # Emitting replaced each kernel's handle with the number of its instruction.
        if hasattr(each.target, "_schema") and each.meta.get("debug_handle") is not None:
            each.meta["debug_handle"] = lowered.debug_handle_map[method][each.meta["debug_handle"]]
    for handle, node in _nodes(module):
        nodes[handle].append(node)
    handles = {index: as_handles(found) for index, found in lowered.debug_handle_map[method].items()}
    delegates = {
        index: DelegateHandles(each["name"], {str(k): v for k, v in (each["delegate_map"] or {}).items()})
        for index, each in lowered.delegate_map.get(method, {}).items()
    }
    return MethodOrigins(dict(nodes), handles, delegates)


def _nodes(module: Any) -> Iterator[tuple[int, EdgeNode]]:
    """A delegate keeps the graph that it was made from, so the edge graph needn't be copied beforehand."""
    for child in module.children():
        inner = getattr(getattr(child, "original_module", None), "graph_module", child)
        if isinstance(inner, torch.fx.GraphModule):
            yield from _nodes(inner)
    for node in module.graph.nodes:
        # Outside a delegate, the last passes put in PyTorch's own operators, whose __name__ lacks the namespace.
        plain = isinstance(node.target, torch._ops.OpOverload)
        op = op_name(str(node.target) if plain else getattr(node.target, "__name__", ""))
        if node.op != "call_function" or "debug_handle" not in node.meta or op in _NOT_OPERATORS:
            continue
        first = next(iter(node.all_input_nodes), None)
        described = EdgeNode(
            op=op,
            origin=_first_op(node),
            module=module_of(node) if node.meta.get("nn_module_stack") else None,
            source=source_line(node.meta.get("stack_trace") or ""),
            elements=tuple(
                _elements(each) for each in pytree.tree_leaves(node.meta.get("val")) if torch.is_tensor(each)
            ),
            reads=first.meta.get("debug_handle") if first and first.op == "call_function" else None,
        )
        yield node.meta["debug_handle"], described


def _first_op(node: Any) -> str | None:
    """Returns the operator that the node came from, through all the passes that remade it."""
    target, history = None, node.meta.get("from_node")
    while history:
        target, history = history[-1].target, history[-1].from_node
    return op_name(target) if target else None


def _elements(tensor: Any) -> int | None:
    return math.prod(tensor.shape) if all(isinstance(size, int) for size in tensor.shape) else None
