"""Every metric, statistic and warning, defined once. All output takes its words from here."""

from fairlap.catalog import comparing, data, exporting, importing, measuring, profiling, text
from fairlap.catalog.entry import Entry

__all__ = ["CATALOG", "TOPICS", "Entry"]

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
