"""What a LiteRT graph does with the values of its inputs."""

from collections.abc import Iterable, Sequence

from fairlap.runtimes.flow import Flow, Use, Uses
from fairlap.runtimes.litert import tflite

_SHAPE_ONLY = {"RANK", "SHAPE", "ZEROS_LIKE"}
_KEEP = {
    "ADD", "BROADCAST_TO", "CAST", "CEIL", "CONCATENATION", "DIV", "EXPAND_DIMS", "FLOOR", "FLOOR_DIV", "MAXIMUM",
    "MINIMUM", "MUL", "PACK", "REDUCE_MAX", "RESHAPE", "SQUEEZE", "SUB", "TILE", "TRANSPOSE", "UNPACK",
}  # fmt: skip
# For each use, the operators that make it, and of which of their inputs.
_USES: dict[Use, dict[str, Sequence[int]]] = {
    "work": {
        "BROADCAST_TO": [1], "FILL": [0], "IF": [0], "MIRROR_PAD": [1], "MULTINOMIAL": [1],
        "NON_MAX_SUPPRESSION_V4": range(5), "NON_MAX_SUPPRESSION_V5": range(6), "ONE_HOT": [1], "PAD": [1],
        "PADV2": [1], "RANDOM_STANDARD_NORMAL": [0], "RANDOM_UNIFORM": [0], "RANGE": range(3), "RESHAPE": [1],
        "RESIZE_BILINEAR": [1], "RESIZE_NEAREST_NEIGHBOR": [1], "RFFT2D": [1], "SCATTER_ND": [2], "SEGMENT_SUM": [1],
        "SLICE": [2], "SPARSE_TO_DENSE": [1], "SPLIT_V": [1], "STRIDED_SLICE": [1, 2, 3],
        "TFLite_Detection_PostProcess": [0, 1], "TILE": [1], "TOPK_V2": [1], "TRANSPOSE_CONV": [0], "UNIQUE": [0],
        "WHERE": [0],
    },
    "end": {"RANGE": [1], "SLICE": [2], "STRIDED_SLICE": [2]},
    "position": {"DYNAMIC_UPDATE_SLICE": [2], "RANGE": [0], "SCATTER_ND": [0], "SLICE": [1], "STRIDED_SLICE": [1]},
    "length": {"REVERSE_SEQUENCE": [1]},
}  # fmt: skip
_UPPER_OPERAND = {"LESS": 1, "GREATER_EQUAL": 1, "GREATER": 0, "LESS_EQUAL": 0}

_Key = tuple[int, int]  # A graph and one of its tensors.


def input_uses(model: tflite.TfliteModel, signature: tflite.Signature) -> list[Uses]:
    """Returns, for each input, what its values are used as."""
    flow = Flow()
    for index in model.reached_indices(signature):
        for node in model.graphs[index].nodes:
            reads, writes = _keys(index, node.inputs), _keys(index, node.outputs)
            _note_uses(flow, model.graphs[index], node, reads)
            if node.calls:
                _enter(flow, model, node, reads, writes)
            elif node.op not in _SHAPE_ONLY:
                flow.step(reads, writes, keeps=node.op in _KEEP)
                flow.link(reads[:1] if node.op in ("GATHER", "SLICE", "STRIDED_SLICE") else (), writes)
    return flow.uses(_keys(signature.graph, (port.tensor for port in signature.inputs)))


def _note_uses(flow: Flow, graph: tflite.TfliteGraph, node: tflite.TfliteNode, reads: list[_Key]) -> None:
    for use, places in _USES.items():
        if use != "work" or not _is_window(graph, node):
            flow.use(use, [reads[place] for place in places.get(node.op, ()) if place < len(reads)])
    if node.op in _UPPER_OPERAND and len(reads) == 2 and -1 not in node.inputs:
        upper = _UPPER_OPERAND[node.op]
        lower = graph.tensors[node.inputs[1 - upper]]
        flow.below(None if lower.free_axes else lower.shape, reads[upper])
        flow.use("turns", [reads[upper]] if set(node.outputs) & set(graph.outputs) else [])
    elif node.op in ("SELECT", "SELECT_V2") and len(reads) == 3:
        flow.choose(*reads)


def _is_window(graph: tflite.TfliteGraph, node: tflite.TfliteNode) -> bool:
    """A slice that moves and keeps its size takes the same work wherever it is."""
    moves = node.op == "STRIDED_SLICE" and all(i != -1 and not graph.tensors[i].data for i in node.inputs[1:3])
    return moves and not any(graph.tensors[i].free_axes for i in node.outputs if i != -1)


def _enter(
    flow: Flow, model: tflite.TfliteModel, node: tflite.TfliteNode, reads: list[_Key], writes: list[_Key]
) -> None:
    sides = [(_keys(i, model.graphs[i].inputs), _keys(i, model.graphs[i].outputs)) for i in node.calls]
    if node.op.endswith("WHILE"):
        (tested, goes_on), (taken, given) = sides
        flow.use("work", goes_on)
        for carried in (tested, taken, writes):
            flow.link(reads, carried)
            flow.link(given, carried)
        return
    for taken, given in sides:
        flow.link(reads[1:] if node.op == "IF" else reads, taken)
        flow.link(given, writes)


def _keys(graph: int, tensors: Iterable[int]) -> list[_Key]:
    return [(graph, tensor) for tensor in tensors]
