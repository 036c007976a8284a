"""Naming, hashing and writing files."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fairlap.errors import InputError
from fairlap.record.observations import File


def without_home(text: str) -> str:
    """Records get passed around, so they don't name the user's home folder, nor hold undecodable bytes."""
    home = str(Path.home()).rstrip("/")
    text = text.encode(errors="replace").decode()
    return text.replace(home + "/", "~/") if home else text


def describe_file(role: str, path: Path) -> File:
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return File(role=role, path=without_home(str(path)), size=path.stat().st_size, sha256=sha256)


def check_writable(path: Path, others: Iterable[str | os.PathLike[str] | None] = ()) -> None:
    """Fails before a long measurement, where writing its result would fail after it, or cost one of `others`."""
    if any(other and Path(other).resolve() == path.resolve() for other in others):
        raise InputError(f"Writing {path} would overwrite another of this command's files. Give another name.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise InputError(f"{path} is {kind}. Give the name of a file to write.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path} can't be written: {folder} is not a writable folder. Choose another place.")


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all."""
    check_writable(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".fairlap-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
