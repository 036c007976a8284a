from collections.abc import Sequence

from fairlap.catalog.index import CATALOG, GENERATION_SPEEDS, MAIN_METRICS
from fairlap.errors import InputError
from fairlap.record.loading import load_records
from fairlap.record.saving import FOLDER
from fairlap.render.results import HistoryResult
from fairlap.reports import Warning
from fairlap.spec.values import Paths, as_list, as_paths
from fairlap.trends.analysis import report_history


def history(*folders: Paths, metrics: str | Sequence[str] = (), match: str = "") -> HistoryResult:
    """How did each case change over time? Without `metrics`, shows those that a gate checks."""
    metrics = list(dict.fromkeys(as_list(metrics)))
    known = [name for name, entry in CATALOG.items() if entry.better]
    if unknown := [name for name in metrics if name not in known]:
        raise InputError(f"{unknown[0]} has no history. Choose from: {', '.join(known)}.")
    places = as_paths(folders, "The path of a folder of records") or [FOLDER]
    if missing := [place for place in places if not place.exists()]:
        raise InputError(f"{missing[0]} does not exist. Run `fairlap run MODEL` first, or name a folder of records.")
    warnings: list[Warning] = []
    records = load_records(places, warnings, listing=True)
    # Speed goes before memory, since a line lists the points of its first metric.
    gated = dict.fromkeys([*MAIN_METRICS, *GENERATION_SPEEDS, *(name for name in known if CATALOG[name].gated)])
    lines = report_history(records, metrics or list(gated), match)
    if not lines:
        wanted = f" that match {match!r}" if match else ""
        raise InputError(f"{', '.join(map(str, places))} holds no measurements{wanted}. Name other records.")
    return HistoryResult(lines=lines, warnings=warnings)
