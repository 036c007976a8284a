from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a file. Whatever is None is worked out from the file."""

    format: str | None = None  # csv, json or text
    encoding: str | None = None
    separator: str | None = None  # A character, or tab, space or none.
    quotes: str | None = None  # csv or text
    footer_rows: int | None = None
    rows_key: str | None = None
    header_line: int | None = None  # From 1; 0 where there is no header.
    decimal: str | None = None  # point or comma
    dates: str | None = None  # dmy or mdy
    tokenizer: Path | None = None
    weights: tuple[Path, ...] = ()
    channel_axis: int | None = None
    show_personal: bool = False
