"""Every feature's definitions, gathered. These modules only declare, so they can be imported from down here."""

from fairlap.catalog.entry import Entry
from fairlap.checkup import definitions as checkup
from fairlap.cold import definitions as cold
from fairlap.datasets import definitions as datasets
from fairlap.energy import definitions as energy
from fairlap.exporting import definitions as exporting
from fairlap.generation import definitions as generation
from fairlap.importing import definitions as importing
from fairlap.inference import definitions as inference
from fairlap.measure import definitions as measure
from fairlap.measure.inputs import definitions as inputs
from fairlap.outputs import definitions as outputs
from fairlap.paced import definitions as paced
from fairlap.perplexity import definitions as perplexity
from fairlap.profiling import definitions as profiling
from fairlap.quality import definitions as quality
from fairlap.samples import definitions as samples
from fairlap.trends import definitions as trends
from fairlap.tuning import definitions as tuning
from fairlap.verdicts import definitions as verdicts

# A report lists its metrics in this order.
TOPICS: dict[str, list[Entry]] = {
    "Inference": inference.ENTRIES,
    "Text generation": generation.ENTRIES,
    "Pacing": paced.ENTRIES,
    "Cold start": cold.ENTRIES,
    "Energy": energy.ENTRIES,
    "Quality": quality.ENTRIES,
    "Quality of language models": perplexity.ENTRIES,
    "Measuring": measure.ENTRIES,
    "Checking a device": checkup.ENTRIES,
    "Inputs": inputs.ENTRIES,
    "Samples": samples.ENTRIES,
    "Outputs": outputs.ENTRIES,
    "Comparing": verdicts.ENTRIES,
    "History": trends.ENTRIES,
    "Profiling": profiling.ENTRIES,
    "Exporting": exporting.ENTRIES,
    "Tuning": tuning.ENTRIES,
    "Imported results": importing.ENTRIES,
    "Data": datasets.ENTRIES,
}
CATALOG: dict[str, Entry] = {entry.name: entry for entries in TOPICS.values() for entry in entries}
