"""`--save-predictions`: a row for each sample, with what each model answered."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairlap.formats.tensors import Array
from fairlap.quality.tasks import Scored, class_name
from fairlap.record.destinations import FileKind, starting_with
from fairlap.record.files import write_atomically
from fairlap.view.spreadsheet import for_spreadsheet

_FIRST_COLUMNS = ("sample", "source_index")
PREDICTIONS = FileKind(
    "--save-predictions", "a table of predictions that fairlap wrote", starting_with(",".join(_FIRST_COLUMNS))
)


@dataclass(frozen=True)
class Predicted:
    """One case's answers, in the order of the source."""

    label: str
    rows: Array
    scored: Scored
    class_names: Sequence[str]


def write_predictions(path: Path, cases: Sequence[Predicted], name_of: Callable[[int], str]) -> None:
    """Writes the answers of cases that were scored on the same samples."""
    first = cases[0]
    columns = {} if first.scored.labels is None else {"label": _cells(first.scored.labels, first.class_names)}
    for case in cases:
        for name, values in case.scored.predictions.items():
            columns[f"{case.label} {name}"] = _cells(values, case.class_names)
    PREDICTIONS.check(path)
    with write_atomically(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(map(for_spreadsheet, (*_FIRST_COLUMNS, *columns)))
        for row, *cells in zip(map(int, first.rows), *columns.values(), strict=True):
            writer.writerow((for_spreadsheet(name_of(row)), row, *cells))
        text.detach()


def _cells(values: Array, names: Sequence[str]) -> Iterator[object]:
    """Whole numbers are classes, and -1 is no answer."""
    if values.dtype.kind == "i":
        return (for_spreadsheet(class_name(names, index)) if index >= 0 else "" for index in map(int, values))
    return map(int if values.dtype == bool else float, values)
