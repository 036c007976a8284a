from collections.abc import Sequence
from pathlib import Path

from fairlap.analysis.build import join_reports
from fairlap.analysis.data import report_data
from fairlap.api.results import DataResult, Result
from fairlap.api.saving import StrPath
from fairlap.errors import InputError
from fairlap.record import store
from fairlap.record.store import Record


def report(*records: StrPath) -> Result | DataResult:
    """Shows saved records again."""
    loaded = load_records(records)
    profiles = [record for record in loaded if record.header.data]
    if profiles and len(loaded) > 1:
        raise InputError(f"{profiles[0].path} is a data profile, which has a report of its own. Give it alone.")
    return DataResult.of(report_data(profiles[0])) if profiles else Result.of(join_reports(loaded))


def load_records(paths: Sequence[StrPath]) -> list[Record]:
    """A folder stands for the records in it."""
    files = []
    for path in map(Path, paths):
        found = sorted(path.glob(f"*{store.SUFFIX}")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} is a folder with no records (*{store.SUFFIX}) in it. Give a file.")
        files += found
    return [store.load(file) for file in files]
