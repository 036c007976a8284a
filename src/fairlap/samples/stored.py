"""What a record says of the samples that `--data` gave. It names them, and holds none of their content."""

from msgspec import Struct


class SampleNote(Struct, kw_only=True, omit_defaults=True):
    """Some samples or labels that were cut, left out or read in a way that their owner should know of."""

    code: str  # Of a warning.
    text: str  # What befell them.
    count: int = 0
    first: list[str] = []  # A few of their names.

    def __str__(self) -> str:
        rest = self.count - len(self.first)
        named = f"{', '.join(self.first)}{f' and {rest:,} more' if rest else ''}"
        return f"{self.text} ({self.count:,}): {named}." if self.count else f"{self.text}."


class SampleSet(Struct, kw_only=True, omit_defaults=True):
    source: str  # The name of a file or folder, or of a type in Python.
    sha256: str  # Of the chosen samples and their labels as the user keeps them, so it is the same for every model.
    available: int  # Before `--limit`, and before any were left out.
    preprocessing: str | None = None  # Where it came from.
    notes: list[SampleNote] = []
