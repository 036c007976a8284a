"""Finds the records that a user names."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fairlap.catalog.index import CATALOG
from fairlap.errors import InputError
from fairlap.record import store
from fairlap.record.store import Record
from fairlap.reports import Warning, warning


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
    names.update(record.header.criteria.budgets if record.header.criteria else ())
    if unknown := sorted(names - CATALOG.keys()):
        raise InputError(f"{path} holds {unknown[0]!r}, which this fairlap doesn't know. Upgrade fairlap.")
    return record
