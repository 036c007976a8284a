"""The operator tables of LiteRT's `benchmark_model`, in columns or as CSV."""

import re
from dataclasses import dataclass, field, replace

from fairlap.importing.tools.log import NUMBER
from fairlap.record.trace import Operator, Trace
from fairlap.runtimes.litert import torch_module

# From [avg ms] on. Before it stand the type, [start] in older versions, and [first].
_ROW = re.compile(rf"[\s,]({NUMBER})[\s,]++({NUMBER})%[\s,]++{NUMBER}%[\s,]++{NUMBER}[\s,]++(\d{{1,9}})[\s,]++(\S.*)")
_TYPE = re.compile(r"(?:.*\t)??\s*+([^\t]*?[^\s,])(?:[\s,]++-?[\d.]+(?:e[-+]\d+)?){1,2}[\s,]*+")
_DELEGATE = re.compile(r"TfLite(\w+?)Delegate\w*|DELEGATE|(\w+?) ?[Dd]elegate")
_CONTROL_FLOW = {"WHILE", "IF", "CALL_ONCE", "STABLEHLO_WHILE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE"}
_NUMBERED = re.compile(r"\[(Builtin|Delegate)\]:(\d+)")
_INSIDE = "Delegate/"
XNNPACK = "XNNPACK"


@dataclass
class NodeRow:
    type: str
    name: str
    call: float  # The mean of one call, in ns.
    calls: float  # In one run, mostly rounded down.
    share: float


@dataclass
class NodeTable:
    """One "Run Order" table. The others repeat its rows."""

    rows: list[NodeRow] = field(default_factory=list)
    total: float | None = None  # From the line that ends the table's section.
    runs: int | None = None

    @property
    def sums_runs(self) -> bool:
        """Whether it is from `--use_profiler`, whose calls and total are of all runs, and whose count is of nodes."""
        return all(_NUMBERED.fullmatch(row.name) for row in self.rows)

    def for_one_run(self, runs: int | None) -> "NodeTable":
        """Returns a table that sums its runs in the terms of one that doesn't."""
        if not runs or all(row.calls != runs for row in self.rows):
            runs = int(self.rows[0].calls) or 1  # The first node is in no loop or branch.
        rows = []
        for row in self.rows:
            kind, index = row.type.removeprefix(_INSIDE), row.name.rpartition(":")[2]
            if kind.partition("/")[0] not in _CONTROL_FLOW:  # The nodes of its subgraphs are in the same table.
                name = f"{row.type}:{index}" if kind != row.type else f"node {index}"
                # The share has more digits than the time, which is rounded to 1 µs.
                call = row.share * self.total / row.calls if self.total and row.calls else row.call
                if abs(call - row.call) > 1000 + row.call / 10:  # The log ends within the total.
                    call = row.call
                rows.append(NodeRow(kind, name, call, row.calls / runs, row.share))
        total = sum(row.call * row.calls for row in rows)
        return NodeTable([replace(row, share=row.call * row.calls / (total or 1)) for row in rows], total, runs)


def read_table(text: str) -> NodeTable:
    """Returns the rows of the table in the text, without the lines that are no rows."""
    table = NodeTable()
    for line in text.split("\n"):
        if "%" in line and (row := _ROW.search(line)) and (kind := _TYPE.fullmatch(line[: row.start()][-300:])):
            call = round(float(row[1]) * 1e6)
            table.rows.append(NodeRow(kind[1], row[4].strip(), call, int(row[3]), float(row[2]) / 100))
    return table


def trace_of(tables: list[NodeTable], xnnpack: bool) -> Trace:
    """Returns one trace from the tables of the model, of each subgraph, and of what ran inside a delegate."""
    rows = [(row, table) for table in tables for row in table.rows]
    # These are listed apart from their delegate's node, and don't say which delegate that is.
    apart = [row for row, _ in rows if row.type == "DelegateOpInvoke"]
    in_line = any(row.name.startswith(_INSIDE) and row.type != "DelegateOpInvoke" for row, _ in rows)
    delegates = {backend for row, _ in rows if (backend := backend_of(row.type))}
    opened = next(iter(delegates)) if apart and len(delegates) == 1 else None
    graphs = sum(any(row.type != "DelegateOpInvoke" for row in table.rows) for table in tables)
    operators = []
    for row, table in rows:
        backend, mean = backend_of(row.type), _time_in_a_run(row, table, tables[0].runs)
        if row.type == "DelegateOpInvoke":
            if opened or not delegates:
                operators.append(Operator(kernel=_kernel(row), backend=opened, delegated=True, mean=mean))
        elif row.name.startswith(_INSIDE):
            backend = XNNPACK if xnnpack else None
            operators.append(Operator(kernel=row.type, backend=backend, delegated=True, mean=mean))
        elif backend:
            if backend != opened and not (in_line and backend == XNNPACK):
                operators.append(_of_node(row, backend=backend, delegated=True, mean=mean))
        elif graphs == 1 or row.type.partition("/")[0] not in _CONTROL_FLOW:
            delegated = False if delegates or in_line else None
            operators.append(_of_node(row, delegated=delegated, mean=mean))
    return Trace(operators=operators, runs=tables[0].runs)


def backend_of(node_type: str) -> str | None:
    """Returns the name of the delegate whose node this is, if it is one."""
    found = _DELEGATE.fullmatch(node_type)
    return found and (found[1] or found[2] or "delegate").replace("XNNPack", XNNPACK)


def _time_in_a_run(row: NodeRow, table: NodeTable, runs: int | None) -> float:
    # A call's time is rounded to 1 µs and the calls to a whole number, so their product is the last resort.
    if table.total and table.runs and runs and (row.calls != 1 or table.runs != runs):
        return row.share * table.total * table.runs / runs
    return row.call * row.calls


def _of_node(row: NodeRow, delegated: bool | None, mean: float, backend: str | None = None) -> Operator:
    module = torch_module(_name(row))
    name = _name(row) if module is None else None
    return Operator(op=row.type, name=name, module=module, backend=backend, delegated=delegated, mean=mean)


def _name(row: NodeRow) -> str:
    """Returns the node's outputs, without the brackets and the index that the table adds."""
    return re.sub(r"^\[(.*)\](?::\d+)?$", r"\1", row.name)


def _kernel(row: NodeRow) -> str:
    return row.name.removeprefix(_INSIDE).rpartition(":")[0] or row.name
