from collections.abc import Sequence
from pathlib import Path

from fairlap.analysis.build import join_reports
from fairlap.analysis.report import Report
from fairlap.api.saving import StrPath
from fairlap.errors import InputError
from fairlap.record import store
from fairlap.record.store import Record


def report(records: Sequence[StrPath]) -> Report:
    """Shows saved records again."""
    return join_reports(load_records(records))


def load_records(paths: Sequence[StrPath]) -> list[Record]:
    """A folder stands for the records in it."""
    files = []
    for path in map(Path, paths):
        found = sorted(path.glob(f"*{store.SUFFIX}")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} is a folder with no records (*{store.SUFFIX}) in it. Give a file.")
        files += found
    return [store.load(file) for file in files]
