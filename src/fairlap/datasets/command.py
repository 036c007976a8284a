from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from fairlap.datasets.analysis import report_data
from fairlap.datasets.analysis.withhold import without_values
from fairlap.datasets.measuring.options import Options
from fairlap.datasets.measuring.profile import profile_data
from fairlap.record.files import check_writable
from fairlap.record.saving import FOLDER, new_record, save_record
from fairlap.record.store import Record
from fairlap.render.results import DataResult
from fairlap.reports import Warning
from fairlap.spec.values import StrPath, as_list
from fairlap.view.result import delivering


def data(
    file: StrPath,
    against: StrPath | None = None,
    *,
    tokenizer: StrPath | None = None,
    weights: StrPath | Sequence[StrPath] = (),
    channel_axis: int | None = None,
    format: Literal["csv", "json", "text"] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    quotes: Literal["csv", "text"] | None = None,
    header_line: int | None = None,
    footer_rows: int | None = None,
    rows_key: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
    show_personal: bool = False,
    keep_values: bool = False,
    save: StrPath | None = None,
) -> DataResult:
    """Describes a table, a text or tensors, and what changed since `against`. Either may be a saved profile."""
    record = new_record("data", save)
    if save is not None:
        check_writable(Path(save), [file, against])
    options = Options(
        tokenizer=Path(tokenizer) if tokenizer else None,
        weights=tuple(map(Path, as_list(weights))),
        channel_axis=channel_axis,
        format=format,
        encoding=encoding,
        separator=separator,
        quotes=quotes,
        header_line=header_line,
        footer_rows=footer_rows,
        rows_key=rows_key,
        decimal=decimal,
        dates=dates,
        show_personal=show_personal,
    )
    profile = profile_data(Path(file), None if against is None else Path(against), options)
    record.header.data = profile if keep_values else without_values(profile)
    unsaved: list[Warning] = []
    with delivering(Path(save or FOLDER), unsaved):
        save_record(record, save, str(file))
    result = DataResult.of(report_data(Record(replace(record.header, data=profile), record.path)))
    result.warnings += unsaved
    return result
