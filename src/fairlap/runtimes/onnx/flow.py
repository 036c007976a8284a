"""What an ONNX graph does with the values of its inputs."""

import itertools
from collections.abc import Iterable, Sequence

from fairlap.record.model import Slot
from fairlap.runtimes.flow import Flow, Use, Uses
from fairlap.runtimes.onnx import graph as onnx

_MAX_CALLS = 20_000  # Functions that call one another can unfold without end.
_SHAPE_ONLY = {"Shape", "Size", "RandomNormalLike", "RandomUniformLike", "EyeLike"}
_KEEP = {
    "Add", "Cast", "CastLike", "Ceil", "Clip", "Concat", "Div", "Expand", "Flatten", "Floor", "Identity", "Max", "Min",
    "Mul", "ReduceMax", "Reshape", "Squeeze", "Sub", "Tile", "Transpose", "Unsqueeze",
}  # fmt: skip
_RECURRENT = ("LSTM", "GRU", "RNN", "DynamicQuantizeLSTM")
_SEARCHES = ("BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch")
# For each use, the operators that make it, and of which of their inputs.
_USES: dict[Use, dict[str, Sequence[int]]] = {
    "work": {
        "AffineGrid": [1], "BlackmanWindow": [0], "CenterCropPad": [1], "Col2Im": [1, 2], "Compress": [1],
        "ConstantOfShape": [0], "DFT": [1], "Expand": [1], "GroupQueryAttention": [5, 6], "HammingWindow": [0],
        "HannWindow": [0], "If": [0], "ImageDecoder": [0], "Loop": [0, 1], "MaxUnpool": [2],
        "NonMaxSuppression": range(5), "NonZero": [0], "OneHot": [1], "Pad": [1], "Range": range(3),
        "RemovePadding": [1], "Reshape": [1], "Resize": [1, 2, 3], "STFT": [1, 3], "Slice": range(1, 5), "Split": [1],
        "SplitToSequence": [1], "Tile": [1], "TopK": [1], "Unique": [0], "Upsample": [1],
        **dict.fromkeys(_RECURRENT, (4,)), **dict.fromkeys(_SEARCHES, range(5)),
    },
    "end": {"Range": [1], "Slice": [2]},
    "position": {"Range": [0], "ScatterElements": [1], "ScatterND": [1], "Slice": [1], "TensorScatter": [2]},
    "length": {"ReverseSequence": [1]},
    "turns": {"Loop": [0]},
}  # fmt: skip
_UPPER_OPERAND = {"Less": 1, "GreaterOrEqual": 1, "Greater": 0, "LessOrEqual": 0}

_Key = tuple[int, str]  # Each call of a function has names of its own.


def input_uses(graph: onnx.OnnxGraph, inputs: Sequence[Slot]) -> list[Uses]:
    """Returns, for each input, what its values are used as."""
    tracer = _Tracer(graph, inputs)
    tracer.add(graph.main, 0, 0)
    return tracer.flow.uses([(0, slot.name) for slot in inputs])


class _Tracer:
    def __init__(self, graph: onnx.OnnxGraph, inputs: Sequence[Slot]) -> None:
        self.flow, self._functions, self._calls = Flow(), graph.functions, itertools.count(1)
        self._shapes = {constant.name: constant.shape for constant in graph.constants}
        self._shapes |= {slot.name or "": slot.shape or () for slot in inputs}

    def add(self, nodes: list[onnx.OnnxNode], scope: int, depth: int) -> None:
        for node in nodes:
            function = self._functions.get((node.domain, node.op))
            if function and depth < onnx.MAX_NESTING and (inner := next(self._calls)) < _MAX_CALLS:
                self.flow.link(_keys(scope, node.inputs), _keys(inner, function.inputs))
                self.add(function.nodes, inner, depth + 1)
                self.flow.link(_keys(inner, function.outputs), _keys(scope, node.outputs))
                continue
            self._note_uses(node, _keys(scope, node.inputs))
            for body in node.bodies:
                self.add(body.nodes, scope, depth + 1)
                self._enter(node, body, scope)
            if node.op not in _SHAPE_ONLY and not node.bodies:
                self._step(node, scope)

    def _step(self, node: onnx.OnnxNode, scope: int) -> None:
        reads = _keys(scope, node.inputs[:1] if node.op == "CastLike" else filter(None, node.inputs))
        writes = _keys(scope, filter(None, node.outputs))
        self.flow.step(reads, writes, keeps=node.op in _KEEP)
        if node.op in ("Gather", "Slice"):
            self.flow.link(reads[:1], writes)
        if node.op == "Transpose" and reads and writes and (shape := self._shapes.get(reads[0][1])):
            order = node.perm if sorted(node.perm) == list(range(len(shape))) else range(len(shape))[::-1]
            self._shapes[writes[0][1]] = tuple(shape[axis] for axis in order)

    def _note_uses(self, node: onnx.OnnxNode, reads: list[_Key]) -> None:
        for use, places in _USES.items():
            self.flow.use(use, [reads[place] for place in places.get(node.op, ()) if place < len(reads)])
        if node.op in _RECURRENT and reads:
            self.flow.use("length", reads[4:5], self._shapes.get(node.inputs[0], ())[:1])
        elif node.op in _UPPER_OPERAND and len(reads) == 2:
            upper = _UPPER_OPERAND[node.op]
            self.flow.below(self._shapes.get(node.inputs[1 - upper]), reads[upper])
        elif node.op == "Where" and len(reads) == 3:
            self.flow.choose(*reads)

    def _enter(self, node: onnx.OnnxNode, body: onnx.Body, scope: int) -> None:
        inputs, outputs = _keys(scope, body.inputs), _keys(scope, body.outputs)
        self.flow.link(_keys(scope, node.inputs), inputs)
        if node.op == "Loop":  # Its body takes the turn's number first, and gives whether to go on first.
            self.flow.use("work", outputs[:1])
            self.flow.link(outputs, inputs[1:])
            outputs = outputs[1:]
        elif node.op == "Scan":
            self.flow.link(outputs, inputs)
        self.flow.link(outputs, _keys(scope, node.outputs))


def _keys(scope: int, names: Iterable[str]) -> list[_Key]:
    return [(scope, name) for name in names]
