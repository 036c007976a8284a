"""Reports as flat tables, with the names and units of their JSON."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from fairlap.datasets.report import DataReport
from fairlap.exporting.analysis import ExportReport
from fairlap.inspecting.report import DevicesReport, Inspection
from fairlap.reports import Report
from fairlap.suites.analysis import SuitePlan, SuiteReport
from fairlap.trends.analysis import HistoryReport

Rows = list[dict[str, Any]]


def tables(report: object) -> dict[str, Rows]:
    """By name, with the one that answers the command's question first."""
    match report:
        case Report():
            return {
                "comparisons": [_flat(comparison) for comparison in report.comparisons],
                "operators": [{"label": c.label, **_flat(each)} for c in report.cases for each in c.operators],
                "metrics": [
                    {
                        "label": case.label,
                        "device": case.device,
                        "threads": case.threads,
                        "metric": name,
                        **_flat(metric),
                    }
                    for case in report.cases
                    for name, metric in case.metrics.items()
                ],
                "outputs": [{"label": c.label, **_flat(each)} for c in report.cases for each in c.outputs],
                "gate": [_flat(check) for check in report.gate or []],
                **({"outcomes": list(map(_flat, report.outcomes))} if isinstance(report, SuiteReport) else {}),
            }
        case DataReport():
            return {
                "drift": [_flat(drift) for drift in report.against.drift] if report.against else [],
                "columns": [_flat(column) | _flat(column.statistics) for column in report.columns],
            }
        case HistoryReport():
            points = [
                {**_flat(line), "metric": trend.metric, **_flat(point), "commit": point.commit and point.commit.hash}
                for line in report.lines
                for trend in line.trends
                for point in trend.points
            ]
            return {"points": points}
        case Inspection():
            return {"methods": [_flat(method) for method in report.methods]}
        case DevicesReport():
            return {"devices": [_flat(each.device) | _flat(each.state) | _flat(each) for each in report.devices]}
        case ExportReport():
            return {"outputs": [_flat(each) for each in report.outputs]}
        case SuitePlan():
            return {"cases": [_flat(case) for case in report.cases]}
    return {}


def _flat(part: Struct) -> dict[str, Any]:
    return {name: value for name, value in asdict(part).items() if not _is_nested(value) and value is not None}


def _is_nested(value: object) -> bool:
    return isinstance(value, Struct | dict) or (isinstance(value, list) and (not value or _is_nested(value[0])))
