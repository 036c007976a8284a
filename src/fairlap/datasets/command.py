"""The function behind `fairlap data`."""

import inspect
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from fairlap.datasets.analysis.reporting import report_data
from fairlap.datasets.analysis.withholding import without_values
from fairlap.datasets.measuring.profile import profile_data
from fairlap.datasets.options import DataOptions
from fairlap.datasets.result import DataResult
from fairlap.record.files import check_writable
from fairlap.record.saving import FOLDER, new_record, save_record
from fairlap.record.store import Record
from fairlap.reports import Warning
from fairlap.spec.signatures import spelled_out
from fairlap.spec.values import StrPath
from fairlap.view.result import delivering

_TYPES = DataOptions.__annotations__


@spelled_out(_TYPES, lambda name: False if _TYPES[name] is bool else None)
def data(file: StrPath, against: StrPath | None = None, **options: Unpack[DataOptions]) -> DataResult:
    """Returns the statistics of a table, a text or tensors, and what changed since `against`.

    Either file may be a saved profile.
    """
    inspect.signature(data).bind(file, **options)  # This raises TypeError for a misspelled keyword.
    save = options.get("save")
    record = new_record("data", save)
    if save is not None:
        check_writable(Path(save), [file, against])
    profile = profile_data(Path(file), None if against is None else Path(against), options)
    record.header.data = profile if options.get("keep_values") else without_values(profile)
    unsaved: list[Warning] = []
    with delivering(Path(save or FOLDER), unsaved):
        save_record(record, save, str(file))
    result = DataResult.of(report_data(Record(replace(record.header, data=profile), record.path)))
    result.warnings += unsaved
    return result
