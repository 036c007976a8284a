"""The result of every command that measures models."""

from fairlap.benchmark.document import report_document
from fairlap.reports import Report
from fairlap.view.document import Document
from fairlap.view.result import Rows, Shown, flat


class Result(Shown, Report):
    def document(self, by: str | None = None) -> Document:
        """Returns the result laid out. `by` chooses one table of a profile, and shows the whole of it."""
        return report_document(self, by)

    def tables(self) -> dict[str, Rows]:
        return report_tables(self)


def report_tables(report: Report) -> dict[str, Rows]:
    """Returns a report's comparisons, operators, metrics, outputs and checks as flat tables."""
    cases = report.cases
    return {
        "comparisons": list(map(flat, report.comparisons)),
        "operators": [{"label": case.label, **flat(each)} for case in cases for each in case.operators],
        "metrics": [
            {"label": case.label, "device": case.device, "threads": case.threads, "metric": name, **flat(metric)}
            for case in cases
            for name, metric in case.metrics.items()
        ],
        "outputs": [{"label": case.label, **flat(each)} for case in cases for each in case.outputs],
        "gate": list(map(flat, report.gate or [])),
    }
