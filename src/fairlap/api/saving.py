"""The start and the end of every record."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

from fairlap.errors import InputError
from fairlap.record import store
from fairlap.record.files import check_writable
from fairlap.record.observations import Commit, Note
from fairlap.record.store import Record

FOLDER = Path(".fairlap")
StrPath = str | os.PathLike[str]


def new_record(command: str, save: StrPath | None) -> Record:
    """Checks now that the record can be saved later."""
    path = FOLDER / "record" if save is None else Path(save)
    check_writable(path)
    if path.exists() and (path.stat().st_size or not path.is_file()) and not store.is_record(path):
        raise InputError(f"{path} exists and is not a fairlap record. Give --save another name.")
    return Record.begin(command, _commit())


def save_record(record: Record, save: StrPath | None, name: str) -> None:
    """Without a path it goes under .fairlap/, and `name` becomes part of the file's name."""
    try:
        store.save(record, _default_path(record, name) if save is None else Path(save))
    except OSError as error:
        if not record.header.cases:
            raise
        # The measurement is over, and its report is all that the user can still have.
        message = f"The record could not be saved in {save or FOLDER}: {error.strerror or error}."
        record.header.cases[-1].notes.append(Note(code="record-not-saved", message=message))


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
