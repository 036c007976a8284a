"""Every metric, statistic and warning, defined once. All output takes its words from here."""

from fairlap.catalog import comparing, data, exporting, importing, measuring, profiling, text
from fairlap.catalog.entry import Entry

__all__ = ["CATALOG", "GENERATION_SPEEDS", "MAIN_METRICS", "TOPICS", "Entry"]

TOPICS: dict[str, list[Entry]] = {
    "Measuring": measuring.ENTRIES,
    "Comparing": comparing.ENTRIES,
    "Profiling": profiling.ENTRIES,
    "Text generation": text.ENTRIES,
    "Exporting": exporting.ENTRIES,
    "Imported results": importing.ENTRIES,
    "Data": data.ENTRIES,
}
CATALOG: dict[str, Entry] = {entry.name: entry for entries in TOPICS.values() for entry in entries}

MAIN_METRICS = ("latency", "decode_rate", "prefill_rate")  # A case is judged by the first of these that it has.
GENERATION_SPEEDS = ("time_to_first_token", "prefill_rate", "decode_rate")  # Each generation gives one of each.
