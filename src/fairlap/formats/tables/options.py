"""What a user can say about how to read a table. This module needs no extra, so any function can take these."""

from typing import Literal, TypedDict

WORKBOOK_TYPES = ("xlsx", "xls", "xlsb", "ods")


class TableOptions(TypedDict, total=False):
    """Whatever is absent or None is worked out from the file."""

    format: Literal["csv", "json", "text"] | None
    encoding: str | None
    separator: str | None  # A character, or "tab", "space" or "none".
    quotes: Literal["csv", "text"] | None
    header_line: int | None  # It counts from 1, and 0 says that there is no header.
    footer_rows: int | None
    rows_key: str | None
    sheet: str | None  # Its name, or its place from 1.
