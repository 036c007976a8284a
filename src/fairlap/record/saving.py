"""The start and the end of every record."""

import itertools
import re
import shutil
import subprocess
from pathlib import Path

from fairlap.errors import InputError
from fairlap.record import store
from fairlap.record.destinations import not_written
from fairlap.record.files import check_writable, write_atomically
from fairlap.record.observations import Commit, Note
from fairlap.record.store import Record
from fairlap.spec.values import StrPath

FOLDER = Path(".fairlap")


def new_record(command: str, save: StrPath | None) -> Record:
    """Checks now that the record can be saved later."""
    if save is None:
        check_writable(FOLDER / "record")
    else:
        store.RECORD.check(Path(save))
    return Record.begin(command, _commit())


def save_record(record: Record, save: StrPath | None, name: str) -> None:
    """Without a path it goes under .fairlap/, and `name` becomes part of the file's name."""
    path = _default_path(record, name) if save is None else Path(save)
    try:
        store.RECORD.check(path)
        if path.absolute().is_relative_to(FOLDER.absolute()):
            make_folder()
        store.save(record, path)
    except (OSError, InputError) as error:
        if not record.header.cases:
            raise
        # The measurement is over, and its report is all that the user can still have.
        record.header.cases[-1].notes.append(Note(code="record-not-saved", message=not_written(path, error)))


def make_folder() -> None:
    """A new one keeps itself out of git. One that holds records is left alone, since they may be committed."""
    if not any(FOLDER.glob("*")):
        with write_atomically(FOLDER / ".gitignore") as stream:
            stream.write(b"# Made by fairlap. Remove this file to commit the records.\n*\n")


def _default_path(record: Record, name: str) -> Path:
    slug = re.sub(r"[^\w.-]+", "-", Path(name).stem, flags=re.A).strip("-.")[:40]
    stem = f"{record.header.created:%Y%m%d-%H%M%S-%f}"[:-3] + f"-{record.header.command}-{slug}"
    paths = (FOLDER / f"{stem}{f'-{n}' if n else ''}{store.SUFFIX}" for n in itertools.count())
    return next(path for path in paths if not path.exists())


def _commit() -> Commit | None:
    if not shutil.which("git"):
        return None
    command = [
        "git",
        "-c",
        "core.fsmonitor=",
        "--no-optional-locks",
        "status",
        "--porcelain=v2",
        "--branch",
        "-uno",
    ]
    status = subprocess.run(command, capture_output=True, check=False).stdout
    found = re.search(rb"^# branch.oid ([0-9a-f]+)$", status, re.M)
    return Commit(hash=found[1].decode(), dirty=bool(re.search(rb"^[^#\n]", status, re.M))) if found else None
