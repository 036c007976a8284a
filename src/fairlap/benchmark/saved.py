from collections.abc import Iterator, Sequence
from pathlib import Path

from fairlap.benchmark.reporting import join_reports
from fairlap.catalog.index import CATALOG
from fairlap.datasets.analysis import report_data
from fairlap.errors import InputError
from fairlap.record import store
from fairlap.record.store import Record
from fairlap.render.results import DataResult, Result
from fairlap.reports import Warning, warning
from fairlap.spec.arguments import Paths, as_paths


def report(*records: Paths) -> Result | DataResult:
    """Shows saved records again."""
    skipped: list[Warning] = []
    paths = as_paths(records, "a record")
    if not (loaded := list(load_records(paths, skipped))):
        raise InputError("There is nothing to show. Give a record, or a folder of them.")
    profiles = [record for record in loaded if record.header.data]
    if profiles and len(loaded) > 1:
        alone = "{} is a data profile, which has a report of its own. Give it alone."
        named = [record for record in profiles if record.path in paths]
        if named or len(profiles) == len(loaded):
            raise InputError(alone.format((named or profiles)[0].path))
        skipped += [warning("record-skipped", alone.format(record.path)) for record in profiles]
        loaded, profiles = [record for record in loaded if not record.header.data], []
    found = DataResult.of(report_data(profiles[0])) if profiles else Result.of(join_reports(loaded))
    found.warnings += skipped
    return found


def load_records(
    paths: Sequence[Path], skipped: list[Warning] | None = None, listing: bool = False
) -> Iterator[Record]:
    """A folder stands for the records in it. With `skipped`, its damaged ones are named there.

    A `listing` takes in the folders below too, and reads each record briefly.
    """
    for path in paths:
        if not path.is_dir():
            yield _load(path, listing)
            continue
        found, damaged = False, []
        for file in sorted(path.glob(f"{'**/' * listing}*{store.SUFFIX}"), key=str):
            try:
                record = _load(file, listing)
                if skipped is not None and not listing:
                    store.read_arrays(record)  # Only to find damage: a folder's samples may not fit in memory.
                yield record
                found = True
            except InputError as error:
                if not file.is_dir():  # A folder can be called .fairlap too.
                    damaged.append(error)
        if damaged and (skipped is None or not found):
            raise damaged[0]
        if not found:
            raise InputError(f"{path} holds no records (*{store.SUFFIX}). Run `fairlap run MODEL`, or name a file.")
        if skipped is not None:
            skipped += [warning("record-skipped", str(error)) for error in damaged]


def _load(path: Path, brief: bool) -> Record:
    """A later release can add a metric or a warning within one format."""
    record = store.load(path, brief)
    names = {name for case in record.header.cases for name in (*case.series, *(note.code for note in case.notes))}
    if unknown := sorted(names - CATALOG.keys()):
        raise InputError(f"{path} holds {unknown[0]!r}, which this fairlap doesn't know. Upgrade fairlap.")
    return record
