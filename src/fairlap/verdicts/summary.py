"""One case's numbers."""

import statistics

import numpy as np
from msgspec.structs import asdict

from fairlap.catalog.index import CATALOG, GENERATION_SPEEDS
from fairlap.formats.tensors import Array
from fairlap.generation.analysis import report_generation
from fairlap.layers.analysis import report_layers
from fairlap.outputs.judging import report_outputs
from fairlap.profiling.operators import with_profile
from fairlap.record.observations import Case, Criteria
from fairlap.record.store import Record
from fairlap.reports import CaseReport, Histogram, Metric, metric
from fairlap.stats.intervals import median_bounds, samples_needed
from fairlap.sustained.analysis import report_stages
from fairlap.verdicts.timeline import report_timeline

_TAILS = {"p95": 0.95, "p99": 0.99}
_BINS = 24
_ORDER = (*GENERATION_SPEEDS, "token_latency", *CATALOG)


def report_case(record: Record, case: Case, criteria: Criteria) -> CaseReport:
    names = {"file_size", *case.summaries, *(name for launch in case.launches for name in launch.values)}
    metrics = {name: found for name in names if name in CATALOG and (found := header_metric(case, name))}
    for name, series in case.series.items():
        samples = record.array(series.samples)
        found = metrics[name] = metrics.get(name) or metric(name, float(np.median(samples)))
        found.count, found.min, found.max = len(samples), float(samples.min()), float(samples.max())
        if found.statistic == "median":  # Imported: the tool that took the samples reports their mean.
            found.mean = float(samples.mean())
    histogram, timeline = None, []
    for each in case.series.keys() & {"latency", "token_latency"}:
        samples = record.array(case.series[each].samples)
        histogram, timeline = _histogram(samples), report_timeline(record, case.series[each])
        for tail, quantile in _TAILS.items():
            if len(samples) >= samples_needed(quantile):
                name = f"{each}_{tail}"
                metrics[name] = metric(name, float(np.quantile(samples, quantile, method="inverted_cdf")))
    device, failure = case.device or record.header.device, case.failure
    report = CaseReport(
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
        metrics={name: metrics[name] for name in _ORDER if name in metrics},
        histogram=histogram,
        timeline=timeline,
        sustained=report_stages(record.header, case),
        generation=report_generation(record, case),
        layers=report_layers(case.layers) if case.layers else None,
        outputs=report_outputs(record.header.cases, case, criteria),
    )
    return with_profile(record, case, report)


def header_metric(case: Case, name: str) -> Metric | None:
    """What can be said without reading an array."""
    if name == "file_size" and (size := sum(file.size for file in case.files if file.role in ("model", "weights"))):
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
    """By round, then by turn. Empty where the metric wasn't taken in blocks."""
    series = case.series.get(name)
    if not series or not series.blocks:
        return {}
    samples, medians, start = record.array(series.samples).tolist(), dict[int, dict[int, float]](), 0
    for round_index, turn, count in record.array(series.blocks).tolist():
        medians.setdefault(round_index, {})[turn] = statistics.median(samples[start : start + count])
        start += count
    return medians


def _histogram(samples: Array) -> Histogram | None:
    """The last bin takes the slowest 1% too, so that one outlier doesn't squeeze the rest into the first."""
    low, high = samples.min(), np.quantile(samples, 0.99, method="inverted_cdf")
    if high <= low or len(samples) < 10:
        return None
    counts, edges = np.histogram(np.minimum(samples, high), _BINS, (low, high))
    return Histogram(edges=edges.tolist(), counts=counts.tolist())
