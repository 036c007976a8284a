"""The operator tables of LiteRT's `benchmark_model`, in columns or as CSV."""

import re
from dataclasses import dataclass, field

from fairlap.importers.log import NUMBER
from fairlap.record.trace import Operator, Trace

# From [avg ms] on. Before it stand the type, [start] in older versions, and [first].
_ROW = re.compile(rf"[\s,]({NUMBER})[\s,]++({NUMBER})%[\s,]++{NUMBER}%[\s,]++{NUMBER}[\s,]++(\d{{1,9}})[\s,]++(\S.*)")
_TYPE = re.compile(r"(?:.*\t)??\s*+([^\t]*?[^\s,])(?:[\s,]++-?[\d.]+(?:e[-+]\d+)?){1,2}[\s,]*+")
_DELEGATE = re.compile(r"TfLite(\w+?)Delegate\w*|DELEGATE|(\w+?) ?[Dd]elegate")
_CONTROL_FLOW = {"WHILE", "IF", "CALL_ONCE", "STABLEHLO_WHILE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE"}
_INSIDE = "Delegate/"
_XNNPACK = "XNNPACK"


@dataclass
class Row:
    type: str
    name: str
    call: float  # The mean of one call, in ns.
    calls: int  # In one run, rounded down.
    share: float


@dataclass
class Table:
    """One "Run Order" table. The others repeat its rows."""

    rows: list[Row] = field(default_factory=list)
    total: float | None = None  # From the line that ends the table's section.
    runs: int | None = None


def read_table(text: str) -> Table:
    table = Table()
    for line in text.split("\n"):
        if "%" in line and (row := _ROW.search(line)) and (kind := _TYPE.fullmatch(line[: row.start()][-300:])):
            call = round(float(row[1]) * 1e6)
            table.rows.append(Row(kind[1], row[4].strip(), call, int(row[3]), float(row[2]) / 100))
    return table


def trace_of(tables: list[Table], xnnpack: bool) -> Trace:
    """There is a table for the model, one for each subgraph, and one for what ran inside a delegate."""
    rows = [(row, table) for table in tables for row in table.rows]
    # These are listed apart from their delegate's node, and don't say which delegate that is.
    apart = [row for row, _ in rows if row.type == "DelegateOpInvoke"]
    in_line = any(row.name.startswith(_INSIDE) and row.type != "DelegateOpInvoke" for row, _ in rows)
    delegates = {backend for row, _ in rows if (backend := _backend(row))}
    opened = next(iter(delegates)) if apart and len(delegates) == 1 else None
    graphs = sum(any(row.type != "DelegateOpInvoke" for row in table.rows) for table in tables)
    operators = []
    for row, table in rows:
        backend, mean = _backend(row), _time_in_a_run(row, table, tables[0].runs)
        if row.type == "DelegateOpInvoke":
            if opened or not delegates:
                operators.append(Operator(kernel=_kernel(row), backend=opened, delegated=True, mean=mean))
        elif row.name.startswith(_INSIDE):
            backend = _XNNPACK if xnnpack else None
            operators.append(Operator(kernel=row.type, backend=backend, delegated=True, mean=mean))
        elif backend:
            if backend != opened and not (in_line and backend == _XNNPACK):
                operators.append(Operator(op=row.type, name=_name(row), backend=backend, delegated=True, mean=mean))
        elif graphs == 1 or row.type.partition("/")[0] not in _CONTROL_FLOW:
            delegated = False if delegates or in_line else None
            operators.append(Operator(op=row.type, name=_name(row), delegated=delegated, mean=mean))
    return Trace(operators=operators, runs=tables[0].runs)


def _backend(row: Row) -> str | None:
    found = _DELEGATE.fullmatch(row.type)
    return found and (found[1] or found[2] or "delegate").replace("XNNPack", _XNNPACK)


def _time_in_a_run(row: Row, table: Table, runs: int | None) -> float:
    # A call's time is rounded to 1 µs and the calls to a whole number, so their product is the last resort.
    if table.total and table.runs and runs and (row.calls != 1 or table.runs != runs):
        return row.share * table.total * table.runs / runs
    return row.call * row.calls


def _name(row: Row) -> str:
    """The node's outputs, without the brackets and the index that the table adds."""
    return re.sub(r"^\[(.*)\](?::\d+)?$", r"\1", row.name)


def _kernel(row: Row) -> str:
    return row.name.removeprefix(_INSIDE).rpartition(":")[0] or row.name
