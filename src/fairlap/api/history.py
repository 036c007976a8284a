from collections.abc import Sequence
from pathlib import Path

from fairlap.analysis.history import report_history
from fairlap.analysis.report import warning
from fairlap.api.results import HistoryResult
from fairlap.api.saving import FOLDER, StrPath
from fairlap.api.settings import as_list
from fairlap.catalog import CATALOG
from fairlap.errors import InputError
from fairlap.record import store


def history(*folders: StrPath, metrics: str | Sequence[str] = (), match: str = "") -> HistoryResult:
    """How did each case change over time? Without `metrics`, shows those that a gate checks."""
    metrics = as_list(metrics)
    known = [name for name, entry in CATALOG.items() if entry.better]
    if unknown := [name for name in metrics if name not in known]:
        raise InputError(f"{unknown[0]} has no history. Choose from: {', '.join(known)}.")
    places = [Path(folder) for folder in folders] or [FOLDER]
    records, warnings = {}, []
    for place in places:
        if not place.exists():
            raise InputError(f"{place} does not exist. Run `fairlap run MODEL` first, or name a folder of records.")
        for path in sorted(place.rglob(f"*{store.SUFFIX}")) if place.is_dir() else [place]:
            try:
                record = store.load(path)
            except InputError as error:
                if not path.is_dir():  # A folder can be called .fairlap too.
                    warnings.append(warning("record-skipped", str(error)))
            else:  # A copy of a record is not another run.
                records[record.header.created, *(case.label for case in record.header.cases)] = record
    lines = report_history(records.values(), metrics or [name for name in known if CATALOG[name].gated], match)
    if not lines:
        skipped = "".join(f"\n{each.message}" for each in warnings[:5])
        wanted = f" that match {match!r}" if match else ""
        raise InputError(f"{', '.join(map(str, places))} holds no measurements{wanted}. Name other records.{skipped}")
    return HistoryResult(lines=lines, warnings=warnings)
