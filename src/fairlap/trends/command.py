"""The function behind `fairlap history`."""

import math
from collections.abc import Sequence

from fairlap.catalog.index import CATALOG
from fairlap.errors import InputError
from fairlap.record.loading import load_records
from fairlap.record.saving import FOLDER
from fairlap.reports import Warning
from fairlap.spec.values import Paths, as_list, as_paths
from fairlap.trends.analysis import report_history
from fairlap.trends.document import HistoryResult


def history(*folders: Paths, metrics: str | Sequence[str] = (), match: str = "") -> HistoryResult:
    """Returns how each case in the folders' records changed over time, by default in scores and what a gate checks."""
    metrics = list(dict.fromkeys(as_list(metrics)))
    known = [name for name, entry in CATALOG.items() if entry.better]
    if unknown := [name for name in metrics if name not in known]:
        raise InputError(f"{unknown[0]} has no history. Choose from: {', '.join(known)}.")
    places = as_paths(folders, "The path of a folder of records") or [FOLDER]
    if missing := [place for place in places if not place.exists()]:
        raise InputError(f"{missing[0]} does not exist. Run `fairlap run MODEL` first, or name a folder of records.")
    warnings: list[Warning] = []
    records = load_records(places, warnings, listing=True)
    lines = report_history(records, metrics or _gated_by_rank(), match)
    if not lines:
        wanted = f" that match {match!r}" if match else ""
        raise InputError(f"{', '.join(map(str, places))} holds no measurements{wanted}. Name other records.")
    return HistoryResult(lines=lines, warnings=warnings)


def _gated_by_rank() -> list[str]:
    """Returns the scores and the gated metrics. Their order matters, since a line is shown by its first."""
    gated = [entry for entry in CATALOG.values() if entry.gated or entry.score]
    return [entry.name for entry in sorted(gated, key=lambda entry: math.inf if entry.rank is None else entry.rank)]
