"""Every metric, statistic and warning, defined once. All output takes its words from here."""

from fairlap.catalog.entry import Entry
from fairlap.datasets import definitions as data
from fairlap.exporting import definitions as exporting
from fairlap.generation import definitions as text
from fairlap.importing import definitions as importing
from fairlap.measure import definitions as measuring
from fairlap.measure.inputs import definitions as inputs
from fairlap.outputs import definitions as outputs
from fairlap.profiling import definitions as profiling
from fairlap.verdicts import definitions as comparing

__all__ = ["CATALOG", "GENERATION_SPEEDS", "MAIN_METRICS", "SHOWN_AS", "TOPICS", "Entry"]

TOPICS: dict[str, list[Entry]] = {
    "Measuring": measuring.ENTRIES,
    "Inputs": inputs.ENTRIES,
    "Outputs": outputs.ENTRIES,
    "Comparing": comparing.ENTRIES,
    "Profiling": profiling.ENTRIES,
    "Text generation": text.ENTRIES,
    "Exporting": exporting.ENTRIES,
    "Imported results": importing.ENTRIES,
    "Data": data.ENTRIES,
}
CATALOG: dict[str, Entry] = {entry.name: entry for entries in TOPICS.values() for entry in entries}

# The words that reports use for an entry, besides its name and title.
SHOWN_AS = {
    "latency_p95": ("p95",),
    "latency_p99": ("p99",),
    "sqnr_db": ("dB",),
    "top1_agreement": ("top-1",),
    "top5_agreement": ("top-5",),
    "launch": ("launches", "round", "block"),
    "ratio": ("change",),
    "verdict": ("same", "better", "worse", "unclear", "faster", "slower", "smaller", "larger", "margin"),
    "gate": ("undecided",),
    "outputs-borderline": ("borderline",),
    "operators": ("share", "time"),
    "context_slowdown": ("context",),
    "layers": ("after",),
    "own_sqnr_db": ("own",),
}

MAIN_METRICS = ("latency", "decode_rate", "prefill_rate")  # A case is judged by the first of these that it has.
GENERATION_SPEEDS = ("time_to_first_token", "prefill_rate", "decode_rate")  # Each generation gives one of each.
