"""Names and counts whatever was cut, left out or taken on trust."""

from collections.abc import Iterable
from itertools import islice

from fairlap.reports import Warning, warning
from fairlap.samples.stored import SampleNote, SampleSet

LEFT_OUT, ALTERED, ASSUMED = "samples-left-out", "samples-altered", "samples-assumed"
NAMED = 5


class SampleNotes:
    """Gathers the samples that met the same fate into one note."""

    def __init__(self) -> None:
        self._notes: dict[str, SampleNote] = {}

    def say(self, code: str, text: str) -> None:
        """Notes something that holds for all the samples."""
        self._notes.setdefault(text, SampleNote(code=code, text=text))

    def add(self, code: str, text: str, names: Iterable[str], count: int = 1) -> None:
        """Counts samples, of whose names only the first few are read."""
        if count:
            self.say(code, text)
            note = self._notes[text]
            note.count += count
            note.first += islice(names, NAMED - len(note.first))

    def all(self) -> list[SampleNote]:
        """Returns the notes in the order in which they first came up."""
        return list(self._notes.values())


def listed(names: Iterable[object], most: int = 8) -> str:
    """Returns the first few names, and how many more there are."""
    shown = [str(name)[:60] for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def sample_warnings(samples: SampleSet, label: str) -> list[Warning]:
    """Returns a warning of the labelled case for each note."""
    return [warning(note.code, str(note), label) for note in samples.notes]
