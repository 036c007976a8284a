"""Each run in a log is a case, until one configuration repeats too often for anyone to read them all."""

from collections import defaultdict
from statistics import fmean

from fairlap.catalog.index import CATALOG
from fairlap.importing.tools.run import ToolRun

MAX_REPEATS = 100


def pool_repeats(runs: list[ToolRun]) -> list[ToolRun]:
    """Returns the runs, with those of a configuration that repeats too often joined into one."""
    if len(runs) <= MAX_REPEATS:
        return runs
    groups: defaultdict[str, list[ToolRun]] = defaultdict(list)
    for run in runs:
        workload = [(name, run.summaries[name]) for name in sorted(run.summaries) if CATALOG[name].of_workload]
        groups[repr((run.runtime, run.name, run.device, run.threads, run.settings, workload, run.failure))].append(run)
    pooled = []
    for group in groups.values():
        pooled += [_pool(group)] if len(group) > MAX_REPEATS else group
    return pooled


def _pool(runs: list[ToolRun]) -> ToolRun:
    first = runs[0]
    pool = ToolRun(first.runtime, first.name, first.device, first.threads, first.settings, failure=first.failure)
    for run in runs:
        for metric, samples in run.samples.items():
            pool.samples.setdefault(metric, []).extend(samples)
    for metric in dict.fromkeys(metric for run in runs for metric in run.summaries):
        summaries = [run.summaries[metric] for run in runs if metric in run.summaries]
        values = [summary.value for summary in summaries]
        if CATALOG[metric].of_workload:
            pool.add_value(metric, values[0])
        elif summaries[0].statistic == "mean":
            counts = [summary.count for summary in summaries if summary.count]
            weights = counts if len(counts) == len(values) else None
            pool.add_mean(metric, fmean(values, weights), sum(weights) if weights else None)
        else:
            pool.add_samples(metric, values)
    pool.notes = list({note.code: note for run in runs for note in run.notes}.values())
    tables = ", without their operator times" if any(run.trace for run in runs) else ""
    pool.note("pooled-runs", f"The log holds {len(runs)} runs that look alike, shown as one case{tables}.")
    return pool
