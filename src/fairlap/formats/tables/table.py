"""What every table reader gives, and the limits that they share."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from fairlap.errors import InputError

MAX_BYTES = 4 << 30  # Of text, once unpacked.
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_DEPTH = 32


@dataclass
class RawTable:
    file_type: str
    columns: list[pl.Series]  # Names may repeat. Strings are as written, unless the format has types.
    encoding: str | None = None
    separator: str | None = None
    names_may_be_data: bool = False
    quoted: set[str] = field(default_factory=set)  # Columns that the format itself says are not numbers.
    rival_sheets: list[str] = field(default_factory=list)  # Those with a table, where there are several to choose.
    notes: list[tuple[str, str]] = field(default_factory=list)  # A warning's code, and its symptom.


def has_any(cells: pl.Series, characters: str) -> bool:
    """Returns whether any cell has one of the characters. Searching the cells joined is several times faster."""
    batches = (cells[start : start + 16384].str.join("").item() for start in range(0, len(cells), 16384))
    return any(character in batch for batch in batches for character in characters)


def check_size(path: Path, rows: int, columns: int) -> None:
    """Raises InputError if a table of this size is past the limits."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{path} has over {MAX_COLUMNS:,} columns, which is the limit. Save a matrix of numbers as .npy."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(f"{path} has over {MAX_CELLS:,} cells, which is the limit. Profile a part of it.")
