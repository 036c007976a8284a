"""A page on disk."""

from pathlib import Path

from fairlap.errors import InputError
from fairlap.record.files import check_writable, write_atomically

_START = b'<!doctype html>\n<html lang="en" data-generator="fairlap">'


def check_page_path(path: Path) -> None:
    """A slip such as `--html model.pte` must not cost a file."""
    check_writable(path)
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as stream:
            if stream.read(len(_START)) in (b"", _START):
                return
    raise InputError(f"{path} exists and is not a page that fairlap wrote. Give --html another name.")


def write_page(page: str, path: Path) -> None:
    check_page_path(path)
    with write_atomically(path) as stream:
        stream.write(page.encode())
