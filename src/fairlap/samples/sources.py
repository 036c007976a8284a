"""Tells what kind of thing `--data` names, and hands it to that reader."""

from pathlib import Path
from types import ModuleType

from fairlap.errors import InputError, require_extra
from fairlap.formats.sniff import read_start
from fairlap.formats.stacks import open_stacks
from fairlap.formats.tensors import is_tensor_file
from fairlap.samples.collection import CLASSES_FILE, Collection, Wanted
from fairlap.samples.folders import files_under, of_files, open_folder, table_in
from fairlap.samples.media import kind_of
from fairlap.samples.objects import open_object
from fairlap.samples.stacked import open_stacked


def open_collection(data: object, wanted: Wanted, scratch: Path) -> Collection:
    """Returns the samples at a path or in a Python object."""
    if not isinstance(data, str | Path):
        return open_object(data, wanted, scratch)
    path = Path(data)
    if path.is_dir():
        names = files_under(path)
        table = table_in(path, names)
        alone = not any(kind_of(name) not in (None, "texts") for name in names)
        if table and (alone or _tables().files_listed_in(table)):
            return _open_table(table, wanted, whole_folder=True)
        return open_folder(path, names, wanted)
    read_start(path)
    if is_tensor_file(path):
        found = open_stacked(open_stacks(path), wanted, path)
        found.main_file = path
        return found
    if (kind := kind_of(path)) in ("pictures", "sounds"):
        if wanted.label:
            raise InputError(f"{path} is one sample, so --label names nothing. Leave it out.")
        return of_files(kind, path.parent, [path.name])
    return _open_table(path, wanted, whole_folder=False)


def _open_table(path: Path, wanted: Wanted, whole_folder: bool) -> Collection:
    found: Collection = _tables().open_table(path, wanted, whole_folder)
    return found


def _tables() -> ModuleType:
    require_extra("data", "Reading a table or a text", "polars", "chardet")
    from fairlap.samples import tables  # Slow to load.

    return tables


def class_list_of(data: str | Path) -> Path:
    """Returns where the samples' owner may have listed their classes."""
    return (Path(data) if Path(data).is_dir() else Path(data).parent) / CLASSES_FILE


def files_of_data(data: object) -> list[Path]:
    """Returns every file that the samples and their labels may be read from."""
    if not isinstance(data, str | Path):
        return []
    path = Path(data)
    if path.is_dir():
        found = [path / name for name in files_under(path)]
    elif path.is_file() and not is_tensor_file(path) and kind_of(path) in (None, "texts"):
        found = [path, *_tables().files_listed_in(path)]
    else:
        found = [path]
    return [each for each in (*found, class_list_of(path)) if each.is_file()]
