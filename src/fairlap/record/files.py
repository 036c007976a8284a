"""Naming, hashing and writing files."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from fairlap.errors import InputError
from fairlap.record.observations import File

# What can stand before a path in a message. After anything else, the home folder's name is the middle of another path.
_BEFORE_A_PATH = r"""(^|[\s'"`(\[{<>=:,;|]/*|\s-[A-Za-z])"""


class Stamp(NamedTuple):
    """It differs once a file has been written to, replaced, or moved away and back."""

    device: int
    inode: int
    size: int
    modified: int
    changed: int  # The system sets this time, and no program can set it back.

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def is_settled(self) -> bool:
        """Returns whether another write would show. Within one tick of the file system's clock, it would not."""
        tick = 20_000_000 if self.changed % 10**9 else 2 * 10**9
        return time.time_ns() - self.changed > tick


_HASHES: dict[Stamp, str] = {}
_KEPT_READINGS = 4
Contents = TypeVar("Contents")


def kept_until_changed(read: Callable[[Path], Contents]) -> Callable[[Path], Contents]:
    """Returns a reader that remembers the last few files. Its callers share each result, so they must not change it."""
    kept = lru_cache(_KEPT_READINGS)(lambda path, stamp: read(path))

    @wraps(read)
    def reading(path: Path) -> Contents:
        stamp = Stamp.of(path.stat()) if os.path.isfile(path) else None  # noqa: PTH113  This one never raises.
        return kept(path, stamp) if stamp and stamp.is_settled() else read(path)

    return reading


def without_home(text: str, home: str | None = None) -> str:
    """Records get passed around, so they don't name the user's home folder, nor hold undecodable bytes."""
    if home := (str(Path.home()) if home is None else home).rstrip("/"):
        text = re.sub(rf"""{_BEFORE_A_PATH}{re.escape(home)}(?=[/'"`]|$)""", r"\1~", text)
    return text.encode(errors="replace").decode()


def describe_file(role: str, path: Path) -> File:
    """Returns the file's entry for a record. A file that hasn't changed is read only once."""
    with path.open("rb") as stream:
        stamp = Stamp.of(os.fstat(stream.fileno()))
        settled = stamp.is_settled()
        sha256 = _HASHES.get(stamp) or hashlib.file_digest(stream, "sha256").hexdigest()
    if settled:
        _HASHES[stamp] = sha256
    return File(role=role, path=without_home(str(path)), size=stamp.size, sha256=sha256)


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
