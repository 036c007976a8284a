"""Moving an export's files into the user's folder, where they replace only those of an earlier export."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from fairlap.errors import InputError
from fairlap.formats.companions import companion, find_companion
from fairlap.formats.tensors import read_metadata, read_tensors, write_tensors
from fairlap.record.destinations import FileKind
from fairlap.record.files import describe_file


def check_names(model: Path, others: Iterable[Path] = ()) -> None:
    """Refuses if the files that every export has, or `others`, would replace a file of the user's."""
    exported = FileKind("--name or -o", "a file that `fairlap export` wrote", partial(_was_exported, model))
    usual = [companion(model, "etrecord"), companion(model, "inputs"), companion(model, "expected")]
    for path in dict.fromkeys([model, *usual, *others]):
        exported.check(path)


def publish(model: Path, folder: Path) -> list[Path]:
    """Moves the model and all beside it into the folder. Returns the new paths, with the model's first."""
    moves = {path: folder / path.name for path in sorted(model.parent.iterdir()) if path.is_file()}
    check_names(folder / model.name, moves.values())
    # A .pte has no place for a mark, so the right outputs carry the hashes of the other files, by their endings.
    expected = companion(model, "expected")
    hashes = {_ending(model, path): describe_file("", path).sha256 for path in moves if path != expected}
    earlier = companion(folder / model.name, "expected")
    kept = read_metadata(earlier) if earlier.exists() else {}  # Some of its files may stay.
    write_tensors(expected, dict(read_tensors(expected)), kept | hashes)
    try:
        for path, target in moves.items():
            path.replace(target)
    except (KeyboardInterrupt, SystemExit):  # Half of an old export and half of a new one would be neither.
        for path in filter(Path.exists, moves):
            path.replace(moves[path])
        raise
    return sorted(moves.values(), key=lambda path: path.name != model.name)


def _ending(model: Path, path: Path) -> str:
    return path.name.removeprefix(model.stem)


def _was_exported(model: Path, path: Path) -> bool:
    expected = find_companion(model, "expected")
    hashes = read_metadata(expected) if expected else {}
    if model.suffix not in hashes:
        return _is_unmarked_export(model)
    return path == expected or hashes.get(_ending(model, path)) == describe_file("", path).sha256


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
