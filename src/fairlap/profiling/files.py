"""A profile for other programs: a table for spreadsheets, and a timeline for Perfetto."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from fairlap.profiling.report import OperatorReport
from fairlap.record.destinations import FileKind, start_of, starting_with
from fairlap.reports import CaseReport, Report
from fairlap.view.spreadsheet import for_spreadsheet

_COLUMNS = (
    "index", "module", "op", "kernel", "name", "backend", "time", "q1", "q3", "share", "dtype", "input_shapes",
    "output_shapes", "bounded", "operations", "bytes", "operation_rate", "byte_rate", "conversion", "part_of", "source",
    "reason",
)  # fmt: skip


def _is_trace(path: Path) -> bool:
    start = start_of(path, 16_384)
    return start.startswith(b'{"traceEvents":[{"ph":"M","name":"process_name"') and b'{"name":"median run"}' in start


# A table that was written before there were reasons is known too.
CSV = FileKind("--csv", "a table that fairlap wrote", starting_with(",".join(("case", *_COLUMNS[:-1]))))
TRACE = FileKind("--trace", "a trace that fairlap wrote", _is_trace)


def render_csv(report: Report) -> bytes:
    """Returns a row for each operator, in the order of running, with the names and units of the JSON report."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("case", *_COLUMNS))
    for case in report.cases:
        for operator in in_order(case):
            writer.writerow(map(_field, (case.label, *(getattr(operator, name) for name in _COLUMNS))))
    return text.getvalue().encode()


def render_chrome_trace(report: Report) -> bytes:
    """Returns a typical run of each case: its operators at their median times, end to end, under their modules."""
    events = [event | {"pid": pid, "tid": 1} for pid, case in enumerate(report.cases, 1) for event in _events(case)]
    return msgspec.json.encode({"traceEvents": events, "displayTimeUnit": "ns"})


def _field(value: object) -> object:
    if isinstance(value, list):
        return " ".join(f"[{','.join(map(str, shape))}]" for shape in value)
    return for_spreadsheet(value) if isinstance(value, str) else value


def _events(case: CaseReport) -> Iterator[dict[str, Any]]:
    yield {"ph": "M", "name": "process_name", "args": {"name": case.label}}
    yield {"ph": "M", "name": "thread_name", "args": {"name": "median run"}}
    slices: list[tuple[str, str, int, int, object]] = []
    opened: list[tuple[str, int, int]] = []  # A module's name, its start, and its place among the slices.
    now = 0  # Times are whole ns, so that rounding can't let a slice outlast its parent.
    for operator in [*in_order(case), None]:
        path = operator.module.split(".") if operator and operator.module else []
        while [name for name, _, _ in opened] != path[: len(opened)]:
            whole = ".".join(name for name, _, _ in opened)
            _, start, place = opened.pop()
            slices[place] = (whole, "module", start, now, {})
        for name in path[len(opened) :]:
            opened.append((name, now, len(slices)))
            slices.append((name, "module", now, now, {}))
        if operator:
            name = operator.op or operator.kernel or operator.name or "unknown"
            time = max(round(operator.time), 1)  # Perfetto would stack slices of no length inside each other.
            slices.append((name, operator.backend or "kernel", now, now + time, operator))
            now += time
    if case.unattributed:
        slices.append(("unattributed", "runtime", now, now + round(case.unattributed.time), {}))
    for name, category, start, end, details in slices:
        yield {"ph": "X", "name": name, "cat": category, "ts": start / 1e3, "dur": (end - start) / 1e3, "args": details}


def in_order(case: CaseReport) -> list[OperatorReport]:
    """Returns the case's operators in the order of running, so that each stands at its `index`."""
    return sorted(case.operators, key=lambda operator: operator.index)
