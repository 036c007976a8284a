"""Moving an export's files into the user's folder, where they replace only those of an earlier export."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import get_args

from fairlap.errors import InputError
from fairlap.exporting.job import SUFFIXES
from fairlap.formats.companions import CompanionKind, companion, has_own_names, named
from fairlap.formats.tensors import read_metadata, read_tensors, write_tensors
from fairlap.record.destinations import FileKind
from fairlap.record.files import describe_file

# Only some exports write these, and those of an earlier one would describe another file.
_OF_ONE_FILE: tuple[CompanionKind, ...] = ("etrecord", "layers", "modules")


def check_names(model: Path, others: Iterable[Path] = ()) -> None:
    """Refuses if the files that every export has, or `others`, would replace a file of the user's."""
    start = _start(model)
    exported = FileKind("--name or -o", "a file that `fairlap export` wrote", partial(_was_exported, model, start))
    usual = [named(model, start, kind) for kind in ("etrecord", "inputs", "expected")]
    for path in dict.fromkeys([model, *usual, *others]):
        exported.check(path)


def check_every_name(model: Path, endings: Iterable[str]) -> None:
    """Refuses if any file that an export may have, or one beside it with these endings, would replace a user's."""
    start = _start(model)
    possible = [named(model, start, kind) for kind in get_args(CompanionKind)]
    check_names(model, [*possible, *(model.with_name(start + ending) for ending in endings)])


def publish(model: Path, folder: Path) -> list[Path]:
    """Moves the model and all beside it into the folder. Returns the new paths, with the model's first."""
    return publish_together([model], folder)[0]


def publish_together(models: list[Path], folder: Path) -> list[list[Path]]:
    """Publishes all of the models, each from a folder of its own, or none. Returns the new paths of each."""
    plans = [_plan(model, folder) for model in models]
    moves = {path: target for each, _ in plans for path, target in each.items()}
    stale = [path for _, each in plans for path in each]
    try:
        _move(moves, stale)
    except (KeyboardInterrupt, SystemExit):  # Half of an old export and half of a new one would be neither.
        _move(moves, stale)
        raise
    return [list(each.values()) for each, _ in plans]


def _plan(model: Path, folder: Path) -> tuple[dict[Path, Path], list[Path]]:
    """Returns where each file goes, and the files of an earlier export that must not stay."""
    target = folder / model.name
    start = _start(target)
    beside = [path for path in sorted(model.parent.iterdir()) if path.is_file() and path != model]
    moves = {model: target} | {path: folder / (start + path.name.removeprefix(model.stem)) for path in beside}
    check_names(target, moves.values())
    earlier = (named(target, start, kind) for kind in _OF_ONE_FILE)
    stale = [path for path in earlier if path not in moves.values() and path.is_file()]
    stale = [path for path in stale if _was_exported(target, start, path)]
    # A .pte has no place for a mark, so the right outputs carry the hashes of the other files, by their endings.
    expected = companion(model, "expected")
    hashes = {path.name.removeprefix(model.stem): describe_file("", path).sha256 for path in moves if path != expected}
    kept = {ending: sha256 for ending, sha256 in _hashes(target, start).items() if ending not in SUFFIXES.values()}
    write_tensors(expected, dict(read_tensors(expected)), kept | hashes)  # Some of the earlier files may stay.
    return moves, stale


def _move(moves: dict[Path, Path], stale: list[Path]) -> None:
    for path in filter(Path.exists, moves):
        path.replace(moves[path])
    for path in stale:
        path.unlink(missing_ok=True)


def _start(model: Path) -> str:
    """Returns how the companions' names start: with the stem, unless a model of another format has a claim to it."""
    if has_own_names(model):
        return model.name
    owners = _hashes(model, model.stem).keys() & SUFFIXES.values()
    if model.suffix in owners or (model.suffix == ".pte" and _is_unmarked_export(model)):
        return model.stem
    rivals = [model.with_suffix(suffix) for suffix in SUFFIXES.values() if suffix != model.suffix]
    return model.name if owners or any(map(Path.exists, rivals)) else model.stem


def _hashes(model: Path, start: str) -> dict[str, str]:
    expected = named(model, start, "expected")
    return read_metadata(expected) if expected.is_file() else {}


def _was_exported(model: Path, start: str, path: Path) -> bool:
    hashes = _hashes(model, start)
    if model.suffix not in hashes:
        return model.suffix == ".pte" and _is_unmarked_export(model)
    ending = model.suffix if path == model else path.name.removeprefix(start)
    return path == named(model, start, "expected") or hashes.get(ending) == describe_file("", path).sha256


def _is_unmarked_export(model: Path) -> bool:
    """Release 0.2.0 wrote no hashes. Its exports are known by the whole set of files, written within one export."""
    tensors = [companion(model, "inputs"), companion(model, "expected")]
    etrecord = companion(model, "etrecord")
    if not all(path.is_file() for path in (model, etrecord, *tensors)):
        return False
    try:
        names = [[name for name, _ in read_tensors(path)] for path in tensors]
    except InputError:
        return False
    numbered = all(each == list(map(str, range(len(each)))) for each in names)
    # The ETRecord was written after the others, so one that is much newer has been replaced since.
    untouched = all(path.stat().st_mtime < etrecord.stat().st_mtime + 60 for path in (model, *tensors))
    return numbered and untouched and not any(map(read_metadata, tensors))
