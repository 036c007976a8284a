"""Which modules and operator types account for the difference between two traces."""

from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from fairlap.profiling.operators import times_of, type_of
from fairlap.profiling.report import Changes, TimeChange
from fairlap.record.store import Record
from fairlap.record.trace import Operator, Trace
from fairlap.stats.intervals import mean_interval, shared_confidence

UNATTRIBUTED, NO_MODULE, WHOLE_MODEL = "(unattributed)", "(no module)", "(the model itself)"

# A case's label, its record and its trace.
TracedCase = tuple[str, Record, Trace | None]


def operator_changes(base: TracedCase, new: TracedCase) -> list[Changes]:
    """Returns what changed, in a list that is empty unless both cases have traces.

    Only launches that took turns in one command give intervals.
    """
    (base_label, base_record, before), (new_label, new_record, after) = base, new
    if not before or not after:
        return []
    paired = base_record is new_record and len(before.launches) == len(after.launches) > 1
    sides = [(before, _by_launch(base_record, before, paired)), (after, _by_launch(new_record, after, paired))]

    def grouped(key: Callable[[Operator], str]) -> list[TimeChange]:
        sums: defaultdict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros((2, len(sides[0][1]))))
        for side, (trace, times) in enumerate(sides):
            for name, column in zip([*map(key, trace.operators), UNATTRIBUTED], times.T, strict=True):
                sums[name][side] += column
        changes = [_change(name, times, shared_confidence(len(sums))) for name, times in sums.items() if times.any()]
        return sorted(changes, key=lambda change: -abs(change.change))

    named = all(any(operator.module is not None for operator in trace.operators) for trace, _ in sides)
    total = _change("total", np.stack([times.sum(axis=1) for _, times in sides]), shared_confidence(1))
    by_module = grouped(_module_of) if named else []
    return [Changes(base=base_label, new=new_label, total=total, by_module=by_module, by_type=grouped(type_of))]


def _by_launch(record: Record, trace: Trace, paired: bool) -> NDArray[np.float64]:
    """Returns median times, with a row for each launch or one for all, and a column for each operator and the rest."""
    times = times_of(record, trace)
    table = np.column_stack([times.operators, np.zeros(len(times.operators)) if times.rest is None else times.rest])
    launches = np.split(table, list(accumulate(trace.launches))[:-1] if paired else [])
    return np.stack([np.median(runs, axis=0) for runs in launches])


def _module_of(operator: Operator) -> str:
    return NO_MODULE if operator.module is None else operator.module or WHOLE_MODEL


def _change(name: str, times: NDArray[np.float64], confidence: float) -> TimeChange:
    base, new = times.mean(axis=1).tolist()
    change = TimeChange(name=name, base=base, new=new, change=new - base)
    if times.shape[1] > 1:
        width = mean_interval((times[1] - times[0]).tolist(), confidence).half_width
        change.low, change.high = change.change - width, change.change + width
    return change
