"""The result of `fairlap data`."""

from fairlap.datasets.document import data_document
from fairlap.datasets.report import DataReport
from fairlap.view.document import Document
from fairlap.view.result import Rows, Shown, flat


class DataResult(Shown, DataReport):
    def document(self) -> Document:
        return data_document(self)

    def tables(self) -> dict[str, Rows]:
        return {
            "drift": list(map(flat, self.against.drift)) if self.against else [],
            "columns": [flat(column) | flat(column.statistics) for column in self.columns],
        }
