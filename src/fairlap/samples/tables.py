"""A table with a row for each sample: its text, the name of its file, or its numbers, and perhaps its label."""

import glob
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fairlap.errors import InputError
from fairlap.formats.stacks import Stack
from fairlap.formats.tables.files import read_table
from fairlap.formats.tables.numbers import decimal_mark, respelled
from fairlap.formats.tables.table import RawTable
from fairlap.formats.tensors import Array
from fairlap.record.model import Slot
from fairlap.samples.collection import Collection, UnusableSample, Wanted, label_among, printable
from fairlap.samples.folders import add_masks, files_under, of_files
from fairlap.samples.labels import NO_LABEL, SPLITS
from fairlap.samples.media import kind_of, read_picture, read_sound
from fairlap.samples.notes import ASSUMED, LEFT_OUT, listed
from fairlap.samples.stacked import of_stacks

# The names that data sets give the columns of a pair of texts, or of one, in order of preference.
_TEXTS = (
    ("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2"), ("question", "sentence"),
    ("text_a", "text_b"), ("text1", "text2"), ("text", "text_pair"), ("query", "passage"),
    ("text",), ("sentence",), ("review",), ("content",), ("comment",), ("tweet",), ("message",), ("body",), ("prompt",),
)  # fmt: skip
_ID = re.compile(r"(.*[ _.])?(id|idx|index|uid|uuid)|unnamed: 0|__index_level_0__|#|no\.?|row", re.I)
_MASK = re.compile(r"mask|annotation|segmentation", re.I)
_ADVICE = re.compile(r"(,? or (give|read it with) --[^.]*| (For|If|Name|Check) [^.]*--[^.]*\.?)")
_Columns = dict[str, pl.Series]


def open_table(path: Path, wanted: Wanted, whole_folder: bool = False) -> Collection:
    """Returns the file's rows as samples. With `whole_folder`, files beside it that it doesn't list are noted."""
    table = _read(path, wanted)
    if table.rival_sheets:
        raise InputError(
            f"{path} has tables in the sheets {listed(table.rival_sheets)}, and nothing says which holds the samples. "
            "Hide the others, or save that one as a file of its own."
        )
    if table.file_type == "text":
        found = _lines(path, table.columns[0], wanted)
    else:
        found = of_columns(table.columns, wanted, path, path.parent, whole_folder)
    found.main_file = path
    if found.untyped and table.separator == ";" and not decimal_mark(table.columns) and _may_be_grouped(table):
        table.notes.append(("ambiguous-number", "A number such as 1.234 was read with a decimal point."))
    for code, symptom in table.notes:
        if code == "ragged-rows" and found.kind != "pictures":
            raise InputError(
                f"{path}: {symptom} A label could end up with the wrong sample. "
                "Give each row a cell for every column, and put quotes around a text that holds the separator."
            )
        if code != "no-header":
            found.notes.say(ASSUMED, f"In {printable(path.name)}: {symptom.rstrip('.')}")
    return found


def _may_be_grouped(table: RawTable) -> bool:
    """Those who write semicolons between cells often write points between thousands."""
    return any(_text(column).str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$").any() for column in table.columns)


def files_listed_in(path: Path) -> list[Path]:
    """Returns the files that a table's cells name."""
    columns = [_text(column) for column in _read(path, Wanted(())).columns if column.dtype == pl.String]
    names = (name for column in columns if _names_files(column) for name in _located(column.to_list(), path.parent))
    return [path.parent / name for name in names]


def _read(path: Path, wanted: Wanted) -> RawTable:
    try:
        table = read_table(path, {})
        if table.separator and table.names_may_be_data and _header_is_a_sample(table, wanted):
            return read_table(path, {"header_line": 0})
        if table.file_type == "text" and _lists_files(table.columns[0]):
            return read_table(path, {"separator": "space", "header_line": 0})
    except InputError as error:  # Its advice would name options that only `data` has.
        raise InputError(_ADVICE.sub("", str(error))) from error
    if any(_is_known(column.name, wanted) for column in table.columns):
        table.notes = [note for note in table.notes if note[0] != "header-guessed"]
    elif table.names_may_be_data:  # Notes name columns, and a record holds no sample's words.
        table.columns = [
            column if not column.name or _ID.fullmatch(column.name) else column.alias(f"column {place}")
            for place, column in enumerate(table.columns, 1)
        ]
    if table.file_type != "text" and not any(map(_names_files, table.columns)):
        table.columns = _with_endings(table.columns, path.parent, wanted)
    return table


def _with_endings(columns: list[pl.Series], folder: Path, wanted: Wanted) -> list[pl.Series]:
    """A table of just an id and a label may name its files without their endings, beside it or one folder down."""
    ids = [column for column in columns if not _is_known(column.name, wanted) and column.is_unique().all()]
    if len(columns) != 2 or not ids or not len(ids[0]):
        return columns
    first = _text(ids[0])[0]
    near = (path for place in ("", "*/") for path in folder.glob(f"{place}{glob.escape(first)}.*"))
    if not re.fullmatch(r"[\w.-]{1,200}", first) or not any(kind_of(path) in ("pictures", "sounds") for path in near):
        return columns
    names = {
        Path(name).stem: Path(name).name for name in files_under(folder) if kind_of(name) in ("pictures", "sounds")
    }
    return [_text(column).replace(names) if column is ids[0] else column for column in columns]


def _is_known(name: str, wanted: Wanted) -> bool:
    usual = {wanted.label, *(slot.name for slot in wanted.slots), *(each for names in _TEXTS for each in names)}
    return name in usual or name.strip().lower() in usual or bool(label_among([name], Wanted(()), ""))


def _header_is_a_sample(table: RawTable, wanted: Wanted) -> bool:
    """A label comes again further down, and no column is named as a file or a sentence is."""
    named = [column for column in table.columns if column.name]
    if any(_is_known(column.name, wanted) for column in named):
        return False
    return any(kind_of(each.name) or len(each.name.split()) > 4 or (_text(each) == each.name).any() for each in named)


def _lists_files(lines: pl.Series) -> bool:
    """ImageNet's lists have a file and its class on each line, with a space between."""
    rows = [line.split() for line in lines[:50] if line.strip()]
    return all(len(row) == 2 and kind_of(row[0]) for row in rows)


def _lines(path: Path, lines: pl.Series, wanted: Wanted) -> Collection:
    if wanted.label:
        raise InputError(f"{path} is plain text, so --label names nothing. Give a table with a column of labels.")
    lines = lines.str.strip_chars()
    places = (lines != "").arg_true()
    return Collection("texts", len(places), lambda row: f"line {places[row] + 1}", lambda row: (lines[places[row]],))


def of_columns(
    series: Sequence[pl.Series], wanted: Wanted, source: object, folder: Path, whole_folder: bool = False
) -> Collection:
    """Returns the rows as samples. The files that they name are looked for in `folder`."""
    columns, numbers = _named(series, source)
    mark = decimal_mark(list(series))
    label = _label_column(columns, wanted, source)
    labels = columns.pop(label) if label else None
    splits = {name: columns.pop(name) for name in list(columns) if _names_splits(columns[name])}
    if not columns or not len(numbers):
        raise InputError(f"{source} holds no samples. Give a row for each, with its text, its file or its numbers.")
    found, used = _samples(columns, wanted, source, folder, mark, whole_folder)
    if not found.files:
        found.name = lambda row: f"row {numbers[row]}"
    for column in splits.values():
        names = listed(column.unique(maintain_order=True))
        found.notes.say(ASSUMED, f"The rows of the splits {names} were all used. A score on training rows is too high")
    unused = [name for name in columns if name not in used and not _is_id(name, columns[name]) and name[-5:] != ".path"]
    masks = [name for name in unused if _MASK.search(name) and _names_files(columns[name])]
    if labels is None and (len(masks) == 1 or len(unused) == 1):
        label = (masks or unused)[0]
        labels = columns[label]
        unused.remove(label)
    if unused:
        taken = f"The samples are in {listed(used)}" + (f" and the labels in {label}" if label else "")
        found.notes.say(ASSUMED, f"{taken}. These columns went unused: {listed(unused)}")
    if labels is not None:
        found.label_name = label
        _add_labels(found, labels, folder, mark, source)
    return found


def _named(series: Sequence[pl.Series], source: object) -> tuple[_Columns, Array]:
    """Returns the columns by name, with text trimmed and blank rows gone, and the number of each row that is left."""
    headed = any(column.name for column in series)
    names = [each.name.strip() or ("index" if headed and not i else f"column {i + 1}") for i, each in enumerate(series)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has several columns named {listed(twice)}. Give each its own name.")
    frame = pl.DataFrame(
        column.alias(name) if column.dtype.is_numeric() else _text(column).alias(name)
        for name, column in zip(names, series, strict=True)
    )
    blanks = (column.is_null() if column.dtype.is_numeric() else column == "" for column in frame)
    filled = ~np.logical_and.reduce([blank.to_numpy() for blank in blanks])
    return frame.filter(filled).to_dict(), np.flatnonzero(filled) + 1


def _text(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).fill_null("").str.strip_chars()


def _label_column(columns: _Columns, wanted: Wanted, source: object) -> str | None:
    if wanted.label and f"column {wanted.label}" in columns:
        return f"column {wanted.label}"
    return label_among(list(columns), wanted, source)


def _is_id(name: str, column: pl.Series) -> bool:
    if not _ID.fullmatch(name) or column.n_unique() <= len(column) / 2:
        return False
    # A refractive index is a measurement, as its fractions show.
    return not (name.lower().endswith("index") and _text(column).str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").any())


def _names_splits(column: pl.Series) -> bool:
    """Such a column is neither an input nor a label."""
    if not set(map(str.lower, _start(column) or [""])) <= SPLITS:
        return False
    names = set(map(str.lower, column.unique()))
    return len(names) > 1 and names <= SPLITS and bool(names & {"train", "training"})


def _start(column: pl.Series) -> list[str]:
    return [] if column.dtype != pl.String else column.filter(column != "")[:100].to_list()


def _names_files(column: pl.Series) -> bool:
    """Returns whether most of a column's cells are the names of samples' files."""
    cells = _start(column)
    return 2 * sum(len(cell) < 1000 and kind_of(cell) is not None for cell in cells) > len(cells)


def _holds_lists(column: pl.Series) -> bool:
    cells = _start(column)
    return bool(cells) and all(re.fullmatch(r"\[[-+\d\s.,eE\[\]]*\]", cell) for cell in cells)


def _numbers(column: pl.Series, mark: str | None, source: object) -> Array | None:
    """Returns the cells as floats with NaN for the empty ones, or None if some are no numbers."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).to_numpy()
    filled = ~column.str.to_lowercase().is_in(NO_LABEL)
    cells, values = column.filter(filled), np.full(len(column), np.nan)
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() or mark == "comma":
        readings = {name: each.cast(pl.Float64) for name, each in respelled(cells).items()}
        if not readings:
            return None
        plain, *others = [readings[mark]] if mark in readings else readings.values()
        if others and not plain.equals(others[0]):
            raise InputError(
                f"{source}: in {column.name}, {cells.filter(plain != others[0])[0]} can be read with a decimal comma "
                "or as thousands. Write numbers with a decimal point and no groups."
            )
    values[filled.to_numpy()] = plain.to_numpy()
    return values


def _flags(column: pl.Series) -> Array | None:
    """Returns true and false as 1 and 0 with NaN for the empty cells, or None if some cells are neither."""
    values = {"true": 1.0, "false": 0.0} | dict.fromkeys(NO_LABEL, np.nan)
    if not set(map(str.lower, _start(column))) <= values.keys():
        return None
    flags = column.str.to_lowercase().replace_strict(values, default=None, return_dtype=pl.Float64)
    return None if flags.has_nulls() else flags.to_numpy()


def _samples(
    columns: _Columns, wanted: Wanted, source: object, folder: Path, mark: str | None, whole_folder: bool
) -> tuple[Collection, list[str]]:
    """Returns the samples, and the columns that they are in."""
    count = len(next(iter(columns.values())))
    if stored := next((name for name in columns if name.endswith(".bytes") and _start(columns[name])), None):
        return _embedded(columns[stored]), [stored]
    files = sorted((name for name in columns if _names_files(columns[name])), key=lambda name: bool(_MASK.search(name)))
    if files:
        return _listed_files(_text(columns[files[0]]).to_list(), folder, whole_folder), files[:1]
    inputs = [slot.name or "" for slot in wanted.slots]
    by_name = not wanted.by_function and all(_fills(columns.get(slot.name or ""), slot) for slot in wanted.slots)
    folded = {name.lower(): name for name in columns if columns[name].dtype == pl.String}
    texts = next(([folded[name] for name in names] for names in _TEXTS if set(names) <= set(folded)), [])
    if texts and not by_name:
        return _texts([columns[name] for name in texts]), texts
    candidates = inputs if by_name else [name for name in columns if not _is_id(name, columns[name])]
    lists = [name for name in candidates if _holds_lists(columns[name])]
    if lists:
        used = inputs if by_name else lists
        return Collection("tensors", count, str, lambda row: {name: _array(columns[name][row]) for name in used}), used
    parsed = {name: _numbers(columns[name], mark, source) for name in candidates}
    flags = {name: _flags(columns[name]) if values is None else values for name, values in parsed.items()}
    # A column of true and false that the model has no room for may be the label.
    if by_name or [sum(values is not None for values in flags.values())] == [slot.elements for slot in wanted.slots]:
        parsed = flags
    numbers = {name: values for name, values in parsed.items() if values is not None}
    words = [name for name in candidates if name not in numbers]
    takes_tokens = any("int" in (slot.dtype or "") and not slot.scale for slot in wanted.slots)
    for name in words if not takes_tokens else []:
        _refuse_stray_words(columns[name], source)
    if words and not by_name and (takes_tokens or len(numbers) < 2):
        texts = [_text_among({name: columns[name] for name in words}, source)]
        return _texts([columns[texts[0]]]), texts
    return _features(numbers, words, by_name, wanted, source)


def _fills(column: pl.Series | None, slot: Slot) -> bool:
    """Of the columns x, y and z, the first is not the whole of an input that is called x."""
    return column is not None and (slot.elements == 1 or _holds_lists(column))


def _refuse_stray_words(column: pl.Series, source: object) -> None:
    """A column that is mostly numbers is no text."""
    cells = column.filter(column != "")
    stray = cells.filter(cells.str.replace(",", ".").cast(pl.Float64, strict=False).is_null())
    if 0 < len(stray) < len(cells) / 2:
        raise InputError(
            f"{source}: {len(stray):,} of the cells in {column.name} hold no number, such as {stray[0][:40]!r}. "
            "Mend them, or empty them to leave their rows out."
        )


def _text_among(columns: _Columns, source: object) -> str:
    """Labels are short and few, so a text stands out by having several words, or by being much longer."""
    columns = {name: each for name, each in columns.items() if each.str.contains(" ").any()} or columns
    lengths = {name: float(column.str.len_chars().to_numpy().mean()) for name, column in columns.items()}
    longest, *others = sorted(lengths, key=lambda name: -lengths[name])
    if any(
        1.5 * lengths[name] > lengths[longest] and 2 * columns[name].n_unique() > len(columns[name]) for name in others
    ):
        raise InputError(
            f"{source} has text in {listed(columns)}, and nothing says which the model reads. "
            "Name that column text, or those of a pair text and text_pair, and give --label."
        )
    return longest


def _texts(columns: list[pl.Series]) -> Collection:
    def item(row: int) -> tuple[str, ...]:
        if not all(texts := tuple(column[row] for column in columns)):
            raise UnusableSample("Empty texts")
        return texts

    return Collection("texts", len(columns[0]), str, item)


def _array(cell: Any) -> Array:
    try:
        values = np.array(msgspec.json.decode(cell) if isinstance(cell, str) else cell)
    except ValueError:
        values = np.array([])
    if values.dtype.kind not in "biuf" or not values.size:
        raise UnusableSample("Rows with a cell that is no list of numbers")
    return values


def _features(
    numbers: dict[str, Array], words: list[str], by_name: bool, wanted: Wanted, source: object
) -> tuple[Collection, list[str]]:
    used = list(numbers)
    if not used or (words and by_name):
        raise InputError(f"{source} has no numbers in {listed(words) or 'any column'}, and the model takes numbers.")
    if not by_name and not wanted.by_function:
        size = wanted.slots[0].elements
        if len(wanted.slots) > 1 or (len(used) != size and not wanted.slots[0].free_axes.keys() - {0}):
            mixed = f" These hold more than numbers: {listed(words)}." if words else ""
            raise InputError(
                f"{source} has {len(used)} columns of numbers ({listed(used)}), and the model takes "
                f"{listed(wanted.slots)}.{mixed} Name the labels with --label, and remove any other columns."
            )
    matrix = np.stack([numbers[name] for name in used], axis=1)
    if by_name or wanted.by_function:
        arrays = dict(zip(used, matrix.T, strict=True)) if by_name else {"features": matrix}
    else:
        slot = wanted.slots[0]
        arrays = {"features": matrix.reshape(-1, *slot.shape or ()) if len(used) == slot.elements else matrix}
    found = of_stacks({name: Stack.of(values) for name, values in arrays.items()}, len(matrix))
    if len(used) > 1 and not by_name:
        found.notes.say(ASSUMED, f"The model was given these columns in this order: {listed(used)}")
    found.incomplete, found.untyped = np.isnan(matrix).any(axis=1), True
    return found, used


def _embedded(column: pl.Series) -> Collection:
    """Hugging Face's data sets keep each picture or sound in the table itself."""
    sounds = bytes.fromhex(_start(column)[0][:24])[8:] == b"WAVE"
    read: Callable[[io.BytesIO], Any] = read_sound if sounds else read_picture
    return Collection(
        "sounds" if sounds else "pictures", len(column), str, lambda row: read(io.BytesIO(bytes.fromhex(column[row])))
    )


def _located(cells: list[str], folder: Path) -> list[str]:
    """Tables often give a file's name alone, though it lies in a folder below them."""
    names = [cell.replace("\\", "/").removeprefix("./") for cell in cells]
    if any((folder / name).is_file() for name in names[:20]):
        return names
    places: dict[str, list[str]] = {}
    for name in files_under(folder):
        places.setdefault(Path(name).name, []).append(name)
    found = [[each for each in places.get(Path(name).name, []) if f"/{each}".endswith(f"/{name}")] for name in names]
    if doubt := next((each for each in found if len(each) > 1), None):
        raise InputError(f"The table in {folder} could mean {' or '.join(doubt[:2])}. Write each file's folder in it.")
    return [each[0] if each else name for name, each in zip(names, found, strict=True)]


def _listed_files(cells: list[str], folder: Path, whole_folder: bool) -> Collection:
    kind = Counter(filter(None, map(kind_of, cells))).most_common(1)[0][0]
    names = _located(cells, folder)
    found = of_files(kind, folder, names)
    if whole_folder:
        known, parents = set(names), {Path(name).parent for name in names}
        alike = [name for name in files_under(folder) if kind_of(name) == kind and Path(name).parent in parents]
        spare = [printable(name) for name in alike if name not in known]
        found.notes.add(LEFT_OUT, "Files that the table doesn't list were left out", spare, len(spare))
    return found


def _add_labels(found: Collection, column: pl.Series, folder: Path, mark: str | None, source: object) -> None:
    if found.kind == "pictures" and _names_files(column):
        add_masks(found, [folder / name if name else None for name in _located(column.to_list(), folder)])
    elif _holds_lists(column):
        found.labels = np.where((column == "").to_numpy(), np.nan, 0)
        found.targets = lambda row: _array(column[row])
    else:
        numbers = _numbers(column, mark, source)
        found.labels = column.to_numpy() if numbers is None else numbers
