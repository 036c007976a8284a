"""The one rule for every file that a user asks for: fairlap replaces only what it wrote."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from fairlap.errors import InputError
from fairlap.record.files import check_writable, write_atomically


@dataclass(frozen=True)
class FileKind:
    """A kind of file that fairlap writes, and how it knows one again."""

    option: str
    what: str  # It follows "is not".
    recognises: Callable[[Path], bool]

    def check(self, path: Path, others: Iterable[str | os.PathLike[str] | None] = ()) -> None:
        """Refuses a path that can't be written, is one of the command's `others`, or holds something else."""
        check_writable(path, others)
        if path.exists() and path.stat().st_size and not self.recognises(path):
            raise InputError(f"{path} exists and is not {self.what}. Give {self.option} another name, or remove it.")

    def write(self, path: Path, data: bytes) -> None:
        """Checks again, since a file may have appeared during the measurement."""
        self.check(path)
        with write_atomically(path) as stream:
            stream.write(data)


def start_of(path: Path, size: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(size)


def starting_with(start: str) -> Callable[[Path], bool]:
    return lambda path: start_of(path, len(start.encode())) == start.encode()


def not_written(path: Path, error: OSError | InputError) -> str:
    """Returns a sentence that says why the file is missing."""
    return f"{path} could not be written: {error.strerror or error}." if isinstance(error, OSError) else str(error)
