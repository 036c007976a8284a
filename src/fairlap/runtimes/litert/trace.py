"""From the events of LiteRT's profiler to operators.

An event inside XNNPACK has only its kernel's name. It gets a node's name where, in its partition, the kernels of
one family are exactly as many as the nodes of that family: XNNPACK keeps their order, but may fuse or add some.
"""

import math
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np

from fairlap.formats.module_names import tagged_module
from fairlap.record.trace import Operator, TracedRuns
from fairlap.runtimes.litert import tflite
from fairlap.runtimes.litert.torch_names import torch_module

_NODE, _IN_DELEGATE, _IN_XNNPACK = 2, 4, 8
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL")
# A 1x1 convolution runs as Fully Connected, so those with weights are one family.
_FAMILIES = {
    _WEIGHTED: ("Convolution", "Deconvolution", "Fully Connected", "Dynamic Fully Connected", "Batch Matrix Multiply"),
    ("ADD",): ("Add",),
    ("AVERAGE_POOL_2D",): ("Average Pooling",),
    ("DIV",): ("Divide",),
    ("GELU",): ("GELU", "ApproxGELU"),
    ("HARD_SWISH",): ("HardSwish",),
    ("LOGISTIC",): ("Sigmoid",),
    ("MAX_POOL_2D",): ("Max Pooling",),
    ("MEAN",): ("Mean",),
    ("MUL",): ("Multiply",),
    ("RESIZE_BILINEAR",): ("Resize Bilinear",),
    ("RSQRT",): ("Reciprocal Square Root",),
    ("SOFTMAX",): ("Softmax",),
    ("SQUARED_DIFFERENCE",): ("Squared Difference",),
    ("SUB",): ("Subtract",),
    ("TANH",): ("TanH",),
    ("TRANSPOSE",): ("Transpose",),
}


class LiteRtEvent(msgspec.Struct, array_like=True, gc=False):
    tag: str
    type: int
    microseconds: int
    node: int  # Inside XNNPACK, its place in the partition.
    graph: int


class LiteRtTrace(msgspec.Struct):
    shapes: list[tuple[int, ...]]  # Of the inputs, in the graph's order.
    totals: list[int]
    runs: list[list[LiteRtEvent]]


Key = tuple[int, int, int, str]  # Graph, partition (-1 outside one), node and tag.


def read_trace(model: tflite.TfliteModel, signature: tflite.Signature, path: Path) -> TracedRuns:
    """Returns the runs in a trace that the worker wrote, with operators named from the model."""
    events, main = msgspec.json.decode(path.read_bytes(), type=LiteRtTrace), model.graphs[signature.graph]
    runs = [_leaves(model, signature.graph, run) for run in events.runs]
    found = {key: event for run in runs for key, event in run}
    columns = {key: column for column, key in enumerate(found)}
    times = np.zeros((len(runs), len(columns)), np.int64)
    for row, run in enumerate(runs):
        np.add.at(times[row], [columns[key] for key, _ in run], [event.microseconds * 1000 for _, event in run])
    nodes = _match_kernels(main, [(key, event) for key, event in runs[0] if event.graph == signature.graph])
    as_declared = events.shapes == [main.tensors[index].shape for index in main.inputs]
    operators = []
    for key, event in found.items():
        node = nodes.get(key) or _own_node(model, event)
        operator = _operator(event, node)
        if node:
            _describe(operator, node, model.graphs[event.graph], as_declared)
        operators.append(operator)
    return TracedRuns(operators, times, np.array(events.totals, np.int64))


def _own_node(model: tflite.TfliteModel, event: LiteRtEvent) -> tflite.TfliteNode | None:
    """A delegate's node is numbered after those of the file."""
    nodes = model.graphs[event.graph].nodes if event.type == _NODE and 0 <= event.graph < len(model.graphs) else []
    return nodes[event.node] if 0 <= event.node < len(nodes) else None


def _leaves(model: tflite.TfliteModel, main: int, run: list[LiteRtEvent]) -> list[tuple[Key, LiteRtEvent]]:
    """Leaves out a loop, a branch or a delegate whose own operators are timed, since those come after it."""
    leaves: list[tuple[Key, LiteRtEvent]] = []
    partition = -1
    for event, following in zip(run, [*run[1:], None], strict=False):
        node = _own_node(model, event)
        calls_out = node and node.calls and following and following.graph in node.calls
        holds = event.type == _NODE and not node and following and following.type == _IN_DELEGATE
        if not calls_out and not holds:
            # In a loop, the turns of one partition can't be told from several partitions, and share a row.
            counted = event.type != _NODE and event.graph == main
            partition += counted and event.node == 0
            leaves.append(((event.graph, partition if counted else -1, event.node, event.tag), event))
    return leaves


def _match_kernels(graph: tflite.TfliteGraph, run: list[tuple[Key, LiteRtEvent]]) -> dict[Key, tflite.TfliteNode]:
    """Replays the partitioning: in its turn, XNNPACK runs each of its nodes whose inputs are ready."""
    outside = {event.node for _, event in run if event.type == _NODE}
    other_delegate = any(e.type == _IN_DELEGATE or (e.type == _NODE and e.node >= len(graph.nodes)) for _, e in run)
    if other_delegate or any(node.calls and node.op != "CALL_ONCE" for node in graph.nodes):
        return {}  # The file alone doesn't say which nodes are XNNPACK's then: it inlines some calls.
    waiting = [node for index, node in enumerate(graph.nodes) if index not in outside]
    unready = {index for node in graph.nodes for index in node.outputs}
    matched: dict[Key, tflite.TfliteNode] = {}
    for _, group in groupby(run, lambda each: each[0][1]):
        events = list(group)
        if events[0][1].type == _NODE:
            unready -= {index for _, event in events for index in graph.nodes[event.node].outputs}
            continue
        ran, left = defaultdict(list), []
        for node in waiting:
            if unready.isdisjoint(node.inputs):
                unready -= set(node.outputs)
                ran[next((ops for ops in _FAMILIES if node.op in ops), ())].append(node)
            else:
                left.append(node)
        waiting = left
        for ops, kernels in _FAMILIES.items():
            keys = [key for key, event in events if event.tag.partition(" (")[0] in kernels]
            if len(keys) == len(ran[ops]):
                matched |= dict(zip(keys, ran[ops], strict=True))
    return matched


def _operator(event: LiteRtEvent, node: tflite.TfliteNode | None) -> Operator:
    if event.type == _NODE and node:
        return Operator(delegated=False)
    backend = {_NODE: event.tag, _IN_XNNPACK: "XNNPACK"}.get(event.type)
    return Operator(kernel=event.tag, backend=backend, delegated=True)


def _describe(operator: Operator, node: tflite.TfliteNode, graph: tflite.TfliteGraph, as_declared: bool) -> None:
    inputs, outputs = ([graph.tensors[i] for i in side if i >= 0] for side in (node.inputs, node.outputs))
    operator.op = node.op
    operator.name = graph.name_of(node)
    operator.module = tagged_module(operator.name)
    operator.dtype = next((tensor.dtype for tensor in inputs), None)
    if (module := next((torch_module(tensor.name) for tensor in outputs if tensor.name), None)) is not None:
        operator.name, operator.module = None, module
    if not as_declared:  # The file has the shapes for other inputs.
        return
    operator.input_shapes, operator.output_shapes = ([tensor.shape for tensor in side] for side in (inputs, outputs))
    if node.op in _WEIGHTED[:3] and len(inputs) > 1 and outputs:
        operator.operations = 2 * math.prod(outputs[0].shape[:-1]) * math.prod(inputs[1].shape)
