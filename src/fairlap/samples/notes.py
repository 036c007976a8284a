"""Names and counts whatever was cut, left out or taken on trust."""

from fairlap.reports import Warning, warning
from fairlap.samples.stored import SampleSet


def sample_warnings(samples: SampleSet, label: str) -> list[Warning]:
    """Returns a warning of the labelled case for each note."""
    return [warning(note.code, str(note), label) for note in samples.notes]
