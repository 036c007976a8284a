"""The nodes that the worker timed, as operators."""

import math
import re
from pathlib import Path

import msgspec
import numpy as np

from fairlap.errors import MeasureError
from fairlap.record.trace import Operator, TracedRuns

_DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "i32": "int32", "i64": "int64"}


class _Tensor(msgspec.Struct):
    name: str
    type: str
    sizes: list[int]  # From the innermost axis, and always four.
    bytes: int

    @property
    def shape(self) -> tuple[int, ...]:
        rank = max((axis for axis, size in enumerate(self.sizes, 1) if size > 1), default=1)
        return tuple(reversed(self.sizes[:rank]))


class _Node(msgspec.Struct):
    op: str
    output: _Tensor
    inputs: list[_Tensor]


class _Trace(msgspec.Struct):
    nodes: list[_Node]
    times: list[int]
    totals: list[int]


def read_trace(path: Path) -> TracedRuns:
    """Returns the runs in a file that the worker wrote."""
    trace = msgspec.json.decode(path.read_bytes(), type=_Trace)
    if len(trace.times) != len(trace.nodes) * len(trace.totals):
        raise MeasureError("llama.cpp ran other nodes from one step to the next. Measure it with `fairlap llm`.")
    times = np.array(trace.times, np.int64).reshape(len(trace.totals), -1)
    operators, layer = [], ""
    for node in trace.nodes:
        weight = next((each for each in node.inputs if each.name.endswith((".weight", ".bias"))), None)
        # Nodes are named as in "Qcur-3". One without a name lies between those of its own layer.
        if numbered := re.search(r"(?:-|^blk\.)(\d+)\b", (weight or node.output).name):
            layer = f"blk.{numbered[1]}"
        elif weight or not re.match(r"node_|cache_| |$", node.output.name):
            layer = ""
        operators.append(_operator(node, weight, weight.name.rpartition(".")[0] if weight else layer))
    return TracedRuns(operators, times, np.array(trace.totals, np.int64))


def _operator(node: _Node, weight: _Tensor | None, module: str) -> Operator:
    operator = Operator(
        op=node.op,
        kernel=f"{node.op} {weight.type}" if weight else None,
        name=node.output.name.strip(),
        module=module,
        input_shapes=[each.shape for each in node.inputs],
        output_shapes=[node.output.shape],
        dtype=next((_DTYPES[each.type] for each in node.inputs if each is not weight and each.type in _DTYPES), None),
    )
    if node.op == "MUL_MAT":
        operator.operations = 2 * node.inputs[0].sizes[0] * math.prod(node.output.sizes)
        operator.bytes = sum(each.bytes for each in (*node.inputs, node.output))
    return operator
