"""Spreadsheets: .xlsx, and the .xls, .xlsb and .ods that the same library reads.

People lay out a sheet as they do a CSV file, with titles above and totals below. So a sheet is written as CSV for that
reader to find the table in, and its numbers then get their type back.
"""

import csv
import datetime
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from fairlap.errors import InputError, require_extra
from fairlap.formats.tables.delimited import read_delimited
from fairlap.formats.tables.nested import damaged
from fairlap.formats.tables.options import TableOptions
from fairlap.formats.tables.table import MAX_BYTES, RawTable, check_size

STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MAIN_PARTS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)><(?!/)')
_MAX_NOTE_CELLS = 100
_MAX_SHEET_CELLS = 50_000_000  # The library gives each cell within a sheet's corners an object, even an empty one.


def read_workbook(path: Path, start: bytes, options: TableOptions) -> RawTable:
    """Returns the table on the sheet that is asked for, or else on the first visible one with more than notes."""
    require_extra("data", "Reading spreadsheets", "python_calamine")
    import python_calamine as calamine

    try:
        file_type, stream = _repacked(path) if start.startswith(b"PK") else ("xls", path.open("rb"))
        with stream, calamine.CalamineWorkbook.from_filelike(stream) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
            shown = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
            wanted = _wanted(path, options.get("sheet"), [each.name for each in sheets]) or shown
            loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
            if not (filled := [sheet for sheet in loaded if sheet.start]):
                raise InputError(f"{path} has no cells in {', '.join(wanted) or 'a visible sheet'}. Check the file.")
            sheet, *rivals = _without_notes(filled)
            rows = sheet.to_python()
    except calamine.PasswordError as error:
        raise InputError(f"{path} is protected by a password. Save a copy without one.") from error
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise damaged(path, "a spreadsheet", error) from error
    table = _table(path, rows, sheet.start[0] if sheet.start else 0, options)
    table.file_type = file_type
    table.rival_sheets = [each.name for each in (sheet, *rivals)] if rivals else []
    if others := [each.name for each in filled if each is not sheet]:
        more = f" and {len(others) - 5} more" if len(others) > 5 else ""
        table.notes.append(("sheet-chosen", f"The sheet {sheet.name} was read, and not {', '.join(others[:5])}{more}."))
    return table


def _without_notes(sheets: list[Any]) -> list[Any]:
    """A cover or a legend has a few cells, far fewer than the data, and other names at its top."""
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    least = min(_MAX_NOTE_CELLS, largest.height * largest.width / 5)
    top = largest.to_python(nrows=1)
    return [sheet for sheet in sheets if sheet.height * sheet.width > least or sheet.to_python(nrows=1) == top]


def _repacked(path: Path) -> tuple[str, BinaryIO]:
    """Returns the kind of workbook that a zip archive is, and its parts in a new archive.

    Some programs write archives that Excel and zipfile open, and that the library's stricter reader refuses.
    """
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as target:
        members = {member.filename.lower().replace("\\", "/"): member for member in archive.infolist()}
        file_type = next((kind for part, kind in _MAIN_PARTS.items() if part in members), None)
        if not file_type and path.suffix.lower() != ".xlsx":
            raise InputError(
                f"{path} is an archive, and no spreadsheet. Unpack it, or save a checkpoint as .safetensors."
            )
        if sum(member.file_size for member in members.values()) > MAX_BYTES:
            raise InputError(f"{path} holds over {MAX_BYTES >> 30} GiB once unpacked, the limit. Save a part of it.")
        for name, member in members.items():
            content = archive.read(member)
            if "worksheets/" in name:
                _check_span(path, content)
            target.writestr(member.filename, content)
    copy.seek(0)
    return file_type or "xlsx", copy


def _check_span(path: Path, sheet: bytes) -> None:
    """Formatting alone can stretch the size that a sheet declares, so the cells that hold something decide."""
    declared = _area(_DIMENSION.findall(sheet, 0, 4096))
    if declared > _MAX_SHEET_CELLS and _area(_FILLED_CELL.findall(sheet)) > _MAX_SHEET_CELLS:
        raise InputError(
            f"{path} has a sheet that spans over {_MAX_SHEET_CELLS:,} cells, the limit. "
            "Clear any stray cell far from the table, or save the sheet as CSV."
        )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """Returns how many cells lie between A1 and the furthest of these columns and rows."""
    letters = max((letters for letters, _ in cells), key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
    return width * max((int(row) for _, row in cells), default=0)


def _wanted(path: Path, sheet: str | None, names: list[str]) -> list[str]:
    if sheet is None:
        return []
    # A name that is a number wins over a place.
    by_name = {str(place): name for place, name in enumerate(names, 1)} | {name.lower(): name for name in names}
    if str(sheet).lower() not in by_name:
        raise InputError(f"{path} has no sheet {sheet!r}. Give --sheet one of: {', '.join(names)}.")
    return [by_name[str(sheet).lower()]]


def _table(path: Path, rows: list[list[Any]], rows_above: int, options: TableOptions) -> RawTable:
    check_size(path, len(rows), len(rows[0]))
    text = io.StringIO()
    text.write("\n" * rows_above)  # --header-line then counts as the sheet does.
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        cells = list(map(_cell, row))
        writer.writerow(cells if any(cells) else [])
    given: TableOptions = {"header_line": options.get("header_line"), "footer_rows": options.get("footer_rows")}
    table = read_delimited(path, text.getvalue().encode(errors="replace"), given | {"separator": ","})
    for place, (column, values) in enumerate(zip(table.columns, zip(*rows, strict=True), strict=False)):
        texts = list({_cell(cell) for cell in values if type(cell) not in (int, float)} - {""})
        if not column.is_in(texts).any() and (column != "").any():
            whole = not column.str.contains("[^-0-9]").any()
            table.columns[place] = column.cast(pl.Int64 if whole else pl.Float64, strict=False)
        elif column.name and column.str.contains(",", literal=True).any():
            table.quoted.add(column.name)  # The sheet itself didn't take "1,234" for a number.
    return table


def _cell(value: Any) -> str:
    """A sheet keeps every number as a float, and a duration becomes seconds, as it does in Parquet."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**63 else repr(value)
    if isinstance(value, datetime.timedelta):
        return _cell(value.total_seconds())
    return str(value).replace("\r\n", "\n").replace("\r", "\n")
