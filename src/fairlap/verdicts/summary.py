"""One case's numbers."""

import statistics
from collections.abc import Container, Iterable

import numpy as np
from msgspec.structs import asdict

from fairlap.catalog.index import CATALOG
from fairlap.formats.tensors import Array
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Histogram, Metric, metric
from fairlap.stats.intervals import median_bounds, samples_needed
from fairlap.stats.shares import quantile_of
from fairlap.verdicts.timeline import launch_samples, report_timeline

_BINS = 24


def summarise_case(record: Record, case: Case) -> CaseReport:
    """Returns the part of a case's report that every scenario shares: what was measured, and its metrics."""
    observed = {*case.summaries, *(name for launch in case.launches for name in launch.values)}
    names = (name for name, entry in CATALOG.items() if name in observed or entry.size_of)
    metrics = {name: found for name in names if (found := header_metric(case, name))}
    for name, series in case.series.items():
        samples = record.array(series.samples)
        found = metrics[name] = metrics.get(name) or metric(name, float(np.median(samples)))
        found.count, found.min, found.max = len(samples), float(samples.min()), float(samples.max())
        if found.statistic == "median":  # Imported: the tool that took the samples reports their mean.
            found.mean = float(samples.mean())
    for entry in CATALOG.values():
        if entry.tail and entry.tail.metric in case.series:
            launches = launch_samples(record, case.series[entry.tail.metric])
            if sum(map(len, launches.values())) >= samples_needed(entry.tail.quantile):
                metrics[entry.name] = metric(entry.name, *quantile_of([*launches.values()], entry.tail.quantile))
    drawn = case.series.get(distributed_metric(case.series) or "")
    device, failure = case.device or record.header.device, case.failure
    return CaseReport(
        label=case.label,
        device=device.name if device else "unknown",
        status="ok" if not failure else "refused" if failure.fault == "input" else "failed",
        error=failure.message if failure else None,
        threads=case.threads,
        method=case.method.name if case.method else None,
        runtime=case.runtime,
        settings=case.settings,
        files=case.files,
        inputs=case.inputs,
        launches=len(case.launches) or None,
        metrics={name: metrics[name] for name in CATALOG if name in metrics},
        histogram=_histogram(record.array(drawn.samples)) if drawn else None,
        timeline=report_timeline(record, drawn) if drawn else [],
        outputs=[],
    )


def main_metric(case: CaseReport) -> str | None:
    """Returns the name of the metric that the case is judged by."""
    return first_ranked(case.metrics)


def first_ranked(names: Iterable[str]) -> str | None:
    """Returns the one of these metrics that has the lowest rank, if any has one."""
    return min(((rank, name) for name in names if (rank := CATALOG[name].rank) is not None), default=(0, None))[1]


def distributed_metric(names: Container[str]) -> str | None:
    """Returns the one of these metrics whose samples a report shows, which is the one that has tails."""
    return next((entry.tail.metric for entry in CATALOG.values() if entry.tail and entry.tail.metric in names), None)


def header_metric(case: Case, name: str) -> Metric | None:
    """Returns the metric as far as it can be known without reading an array."""
    if size := sum(file.size for file in case.files if file.role in CATALOG[name].size_of):
        return metric(name, size)
    if summary := case.summaries.get(name):
        found = Metric(unit=CATALOG[name].unit, **asdict(summary))
        found.statistic = None if summary.statistic == "value" else summary.statistic
        return found
    values = sorted(launch_values(case, name))  # Once: sorting them again is quick.
    return metric(name, statistics.median(values), *(median_bounds(values) or ())) if values else None


def launch_values(case: Case, name: str) -> list[float]:
    return [launch.values[name] for launch in case.launches if name in launch.values]


def block_medians(record: Record, case: Case, name: str) -> dict[int, dict[int, float]]:
    """Returns the median of each block, by round and then by turn. It is empty unless the metric has blocks."""
    series = case.series.get(name)
    if not series or not series.blocks:
        return {}
    samples, medians, start = record.array(series.samples).tolist(), dict[int, dict[int, float]](), 0
    for round_index, turn, count in record.array(series.blocks).tolist():
        medians.setdefault(round_index, {})[turn] = statistics.median(samples[start : start + count])
        start += count
    return medians


def outlier_fence(samples: Array) -> float:
    """Returns the value past which a chart needn't reach: Tukey's outer fence, and at least twice the median."""
    q1, median, q3 = np.quantile(samples, [0.25, 0.5, 0.75])
    return float(max(q3 + 3 * (q3 - q1), 2 * median))


def _histogram(samples: Array) -> Histogram | None:
    """The last bin takes the slowest 1% and all outliers too, so that they don't squeeze the rest into the first."""
    low, high = samples.min(), min(np.quantile(samples, 0.99, method="inverted_cdf"), outlier_fence(samples))
    if high <= low or len(samples) < 10:
        return None
    counts, edges = np.histogram(np.minimum(samples, high), _BINS, (low, high))
    return Histogram(edges=edges.tolist(), counts=counts.tolist())
