"""The JSON for github-action-benchmark on disk. Its format has no room for a mark, so its entries tell."""

from pathlib import Path

import msgspec

from fairlap.catalog.index import CATALOG
from fairlap.record.destinations import FileKind, start_of

_MAX_BYTES = 64 << 20


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    unit: str
    value: float
    extra: str
    range: str = ""


def _was_rendered(path: Path) -> bool:
    try:
        entries = msgspec.json.decode(start_of(path, _MAX_BYTES), type=list[_Entry])
    except (msgspec.DecodeError, UnicodeError):
        return False
    metrics = (CATALOG.get(entry.name.rpartition(") ")[2]) for entry in entries)
    return all(
        metric and entry.unit in (metric.unit, "ns/token") for entry, metric in zip(entries, metrics, strict=True)
    )


BENCHMARK_JSON = FileKind("--benchmark-json", "a list of results that fairlap wrote", _was_rendered)
