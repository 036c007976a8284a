"""Tells which kind of table a file holds, and hands it to that reader."""

import gzip
import re
import zlib
from functools import partial
from pathlib import Path

import chardet
import polars as pl

from fairlap.errors import InputError
from fairlap.formats.sniff import read_start, wrong_format
from fairlap.formats.tables import workbook
from fairlap.formats.tables.delimited import looks_delimited, read_delimited
from fairlap.formats.tables.nested import read_avro, read_json
from fairlap.formats.tables.options import TableOptions
from fairlap.formats.tables.parquet import read_parquet
from fairlap.formats.tables.table import MAX_BYTES, RawTable

_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".md": "text",
}
# A few names are too little to tell one code page from another, so the others are for --encoding to name.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "cp1252"]
_ENCODINGS += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]  # With and without a mark.
_detect = partial(chardet.detect, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False)
_FENCED = re.compile(rb"\s*(```|~~~)[\w ]*(\n(?:(?!\1).*\n)++)\1\s*")  # As copied from a chat or a README.
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{"])')


def read_table(path: Path, options: TableOptions) -> RawTable:
    """Returns the table in a file. Free text is a table of one column, with a row for each line."""
    start = read_start(path)
    if start.startswith(b"PAR1"):
        return read_parquet(path)
    if start.startswith(b"Obj\x01"):
        return read_avro(path)
    if start.startswith(workbook.STARTS):
        return _noting_doubt(workbook.read_workbook(path, start, options))
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".avro", ".xlsx"):
        raise _not_data(path)
    data, found = _as_utf8(path, _unpacked(path, start), options.get("encoding"))
    if not data or data.isspace():
        raise InputError(f"{path} holds only blank lines. Save it again.")
    inner, file_type = data, options.get("format") or ("csv" if options.get("separator") else _BY_SUFFIX.get(suffix))
    if fenced := _FENCED.fullmatch(data):
        inner = b"\n" * data.count(b"\n", 0, fenced.start(2)) + fenced[2]  # The lines keep their numbers.
        file_type = options.get("format") if file_type == "text" else file_type
    if file_type == "json" or (not file_type and (options.get("rows_key") or _JSON_START.match(inner))):
        table = read_json(path, inner, options.get("rows_key"))
    elif file_type == "csv" or (not file_type and looks_delimited(inner)):
        table = _noting_doubt(read_delimited(path, inner, options))
    else:
        table = RawTable("text", [pl.Series("text", data.decode().removesuffix("\n").split("\n"))])
    table.encoding = found
    if not options.get("encoding") and not found.startswith("utf"):
        table.notes.append(("encoding-guessed", f"It is not Unicode, and was read as {found}."))
    return table


def _noting_doubt(table: RawTable) -> RawTable:
    if table.names_may_be_data:
        table.notes.append(("header-guessed", "The first row was read as names, but it may be data."))
    return table


def _not_data(path: Path) -> InputError:
    advice = "fairlap reads CSV, JSON, Parquet, Avro, .xlsx, text, .npy, .npz, .safetensors and models' weights."
    return wrong_format(path, "a data file", f"{advice} If it is text, name its --encoding.")


def _unpacked(path: Path, start: bytes) -> bytes:
    try:
        if start.startswith(b"\x1f\x8b"):
            with gzip.open(path) as stream:  # Measured first, so that too much is refused without holding it.
                if stream.seek(MAX_BYTES + 1) <= MAX_BYTES:
                    stream.seek(0)
                    return stream.read()
        elif path.stat().st_size <= MAX_BYTES:
            return path.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is cut short or corrupt: {error}. Copy it again.") from error
    raise InputError(f"{path} holds over {MAX_BYTES >> 30} GiB of text, the limit. Profile a part of it.")


def _as_utf8(path: Path, data: bytes, given: str | None) -> tuple[bytes, str]:
    """Returns the text as UTF-8 with Unix line ends, and the name of the encoding that it had."""
    found = given or _detect(data, max_bytes=len(data) + 1)["encoding"]
    if not found and b"\0" in data:  # Other control characters are common in text, as in a coloured log.
        raise _not_data(path)
    encoding = found or "utf-8"
    try:
        text = data.decode(encoding)
    except (LookupError, UnicodeError) as error:
        if given:
            raise InputError(f"{path} can't be read as {given}: {error}. Check --encoding.") from error
        raise InputError(
            f"{path} has an encoding other than Unicode or Windows-1252. "
            "Save it as UTF-8, or give --encoding with its name, such as latin-1."
        ) from error
    data = text.removeprefix("\ufeff").encode(errors="replace")
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
    return data, "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding
