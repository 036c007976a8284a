"""The latest results as github-action-benchmark's `customSmallerIsBetter`."""

from pathlib import Path

import msgspec

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import WHOLE_UNITS
from fairlap.record.destinations import FileKind, start_of
from fairlap.trends.analysis import HistoryReport, Line, Trend, lasting_device
from fairlap.trends.document import about_point
from fairlap.view.words import about_device

_MAX_BYTES = 64 << 20


class _ActionEntry(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    unit: str
    value: float
    extra: str
    range: str = ""


def render_benchmark_json(report: HistoryReport) -> bytes:
    """Returns an entry for each trend's latest point."""
    latest: dict[str, tuple[Line, Trend]] = {}
    for line in report.lines:
        for trend in line.trends:
            name = f"{_lasting_name(line)} {trend.metric}"
            # Lines that differ only in their machine's CPU share a name, and the newest speaks for them.
            if name not in latest or latest[name][1].points[-1].created < trend.points[-1].created:
                latest[name] = line, trend
    entries = [entry for name, (line, trend) in latest.items() if (entry := _action_entry(name, line, trend))]
    return msgspec.json.format(msgspec.json.encode(entries)) + b"\n"


def _lasting_name(line: Line) -> str:
    """The action knows a benchmark by its name alone, so this holds every setting, and nothing of other lines."""
    settings = [f"{name}={value}" for name, value in sorted(line.settings.items())]
    facts = filter(None, [*line.workload, line.runner, *settings, lasting_device(line.device)])
    return f"{line.name} ({', '.join(facts)})"


def _action_entry(name: str, line: Line, trend: Trend) -> _ActionEntry | None:
    """Returns the latest point in a form in which smaller is better, or None if it has no such form."""
    point, metric = trend.points[-1], CATALOG[trend.metric]
    value, unit = point.value, _smaller_is_better_unit(metric)
    reach = point.interval and (point.interval[1] - point.interval[0]) / 2
    if metric.better == "higher" and metric.unit == "share":
        value = 1 - value
    elif metric.better == "higher":
        if value <= 0:
            return None
        value = (1e9 if metric.unit in ("1/s", "Hz") else 1) / value
        reach = reach and reach / point.value * value
    extra = about_point(point) + (f" on {about_device(line.device)}" if line.device else "")
    digits = ".0f" if unit.partition("/")[0] in WHOLE_UNITS else ".3g"
    return _ActionEntry(name, unit, value, extra, "" if reach is None else f"± {reach:{digits}}")


def _smaller_is_better_unit(metric: Entry) -> str:
    """Where higher is better, a rate becomes the time for one, a share its complement, and the rest a reciprocal."""
    if metric.better != "higher":
        return metric.unit
    turned = {"1/s": f"ns/{metric.rate_of}" if metric.rate_of else "ns", "Hz": "ns", "share": "1 - share"}
    return turned.get(metric.unit, f"1/({metric.unit})")


def _was_rendered(path: Path) -> bool:
    """The format has no room for a mark, so fairlap knows its own file by the entries' names and units."""
    try:
        entries = msgspec.json.decode(start_of(path, _MAX_BYTES), type=list[_ActionEntry])
    except (msgspec.DecodeError, UnicodeError):
        return False
    metrics = (CATALOG.get(entry.name.rpartition(") ")[2]) for entry in entries)
    return all(
        metric and entry.unit == _smaller_is_better_unit(metric) for entry, metric in zip(entries, metrics, strict=True)
    )


BENCHMARK_JSON = FileKind("--benchmark-json", "a list of results that fairlap wrote", _was_rendered)
