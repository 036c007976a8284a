"""A folder with a file for each sample: loose, in a folder for each class, beside masks, or listed in a table."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.stacks import open_stacks
from fairlap.formats.tensors import Array
from fairlap.samples.collection import (
    CLASSES_FILE,
    Collection,
    SampleKind,
    UnusableSample,
    Wanted,
    label_among,
    printable,
    spread,
)
from fairlap.samples.media import kind_of, read_mask, read_sample
from fairlap.samples.notes import ASSUMED, LEFT_OUT, listed

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_CLUTTER = re.compile(r"(\.|~\$).*|__MACOSX|thumbs\.db|desktop\.ini|(readme|licen[sc]e)(\.(md|txt))?|.*\.md", re.I)
_MASK_FOLDERS = ("masks", "annotations", "labels")
_MASKS_LOOKED_AT = 100
_WHITE = 255


def natural(name: str) -> list[int | str]:
    """Returns a key by which 2 comes before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def files_under(folder: Path) -> list[str]:
    """Returns the files at any depth in order, relative to the folder, without hidden ones and other clutter."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} can't be listed: {error.strerror}. Check its permissions.")

    found = []
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        # A link to a folder above would list the same files over and over.
        above = {each.resolve() for each in (here, *here.parents)}
        folders[:] = [name for name in folders if not _CLUTTER.fullmatch(name) and (here / name).resolve() not in above]
        start = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        found += [start + name for name in files if not _CLUTTER.fullmatch(name) and start + name != CLASSES_FILE]
    return sorted(found, key=lambda name: (natural(name), name))


def table_in(folder: Path, names: Sequence[str]) -> Path | None:
    """Returns the file that may be the folder's table of labels."""
    tables = [name for name in names if "/" not in name and name.lower().endswith(TABLE_SUFFIXES)]
    tables = tables or [name for name in names if name == "labels.txt"]
    if len(tables) > 1:
        raise InputError(f"{folder} holds several tables: {listed(tables)}. Give --data the one that you mean.")
    return folder / tables[0] if tables else None


def open_folder(folder: Path, names: Sequence[str], wanted: Wanted) -> Collection:
    """Returns the folder's files of the commonest kind as samples."""
    kinds = Counter(filter(None, map(kind_of, names)))
    if len(kinds) > 1:  # Beside other samples, texts are captions or notes.
        del kinds["texts"]
    if not kinds:
        only = f", only {listed(map(printable, names))}" if names else ""
        raise InputError(f"{folder} holds no samples{only}. Put pictures, WAV files, texts or tensors in it.")
    kind = kinds.most_common(1)[0][0]
    used, others = ([name for name in names if (kind_of(name) == kind) == same] for same in (True, False))
    tops = {name.partition("/")[0] for name in used if "/" in name}
    masks = next((top for top in tops if top.lower() in _MASK_FOLDERS), None) if len(tops) == 2 else None
    if kind == "pictures" and masks:
        found = _with_masks(folder, used, masks)
    else:
        found = of_files(kind, folder, used)
        _add_labels(found, folder, used, tops, wanted)
    found.notes.add(LEFT_OUT, f"Files that are no {kind} were left out", map(printable, others), len(others))
    return found


def of_files(kind: SampleKind, folder: Path, names: Sequence[str]) -> Collection:
    """Returns the named files of a folder as samples without labels."""
    return Collection(
        kind,
        len(names),
        name=lambda row: printable(Path(names[row]).name if Path(names[row]).is_absolute() else names[row]),
        item=lambda row: read_sample(kind, folder / names[row]),
        files=lambda row: [folder / names[row]],
    )


def add_masks(found: Collection, masks: Sequence[Path | None]) -> None:
    """Gives each sample the mask in a file as its label, or none."""
    own = found.files or (lambda row: [])
    found.labels = np.array([0 if mask else np.nan for mask in masks])
    found.files = lambda row: [*own(row), *filter(None, [masks[row]])]

    @cache
    def black_and_white() -> bool:
        """Beside other classes, white marks the pixels that no score counts."""
        levels: set[int] = set()
        for row in spread(len(masks), _MASKS_LOOKED_AT):
            with suppress(UnusableSample):
                levels.update(np.unique(read_mask(masks[row] or Path())).tolist())
            if levels - {0, _WHITE}:
                return False
        return True

    def target(row: int) -> Array:
        mask = read_mask(masks[row] or Path())
        if (mask == _WHITE).any() and black_and_white():
            found.notes.say(ASSUMED, "The masks are black and white, so white was taken as class 1")
            mask[mask == _WHITE] = 1
        return mask

    found.targets = target


def _with_masks(folder: Path, names: Sequence[str], top: str) -> Collection:
    def key(name: str) -> str:
        return str(Path(name.partition("/")[2]).with_suffix("")).removesuffix("_mask")

    masks = {key(name): name for name in names if name.startswith(f"{top}/")}
    pictures = [name for name in names if "/" in name and not name.startswith(f"{top}/")]
    found = of_files("pictures", folder, pictures)
    add_masks(found, [folder / masks[key(name)] if key(name) in masks else None for name in pictures])
    paired = {*pictures, *(masks.get(key(name)) for name in pictures)}
    spare = [printable(name) for name in names if name not in paired]
    found.notes.add(LEFT_OUT, "Files that are part of no pair of picture and mask were left out", spare, len(spare))
    return found


def _add_labels(found: Collection, folder: Path, names: Sequence[str], tops: set[str], wanted: Wanted) -> None:
    if found.kind == "tensors" and (key := _label_array(folder / names[0], wanted)):
        return _labels_from_files(found, folder, names, key)
    if wanted.label:
        raise InputError(f"{folder} has no table, so --label names nothing. Leave it out.")
    if tops:
        found.labels = np.array([printable(name.partition("/")[0]) if "/" in name else "" for name in names], object)
        found.by_folder = True
    return None


def _label_array(path: Path, wanted: Wanted) -> str | None:
    try:
        names = list(open_stacks(path))
    except InputError:  # It is named and counted when its turn comes.
        return None
    return label_among(names, wanted, path) if len(names) > 1 else None


def _labels_from_files(found: Collection, folder: Path, names: Sequence[str], key: str) -> None:
    def label(row: int) -> Array | None:
        try:
            return open_stacks(folder / names[row])[key].whole()
        except (InputError, KeyError):
            return None

    read, firsts, single = found.item, [], True
    for values in map(label, range(len(names))):
        firsts.append("" if values is None or not values.size else str(values.flat[0]))
        single &= values is None or values.size <= 1
    found.labels, found.label_name = np.array(firsts, object), key
    found.item = lambda row: {name: values for name, values in read(row).items() if name != key}
    found.targets = None if single else lambda row: np.asarray(label(row))
