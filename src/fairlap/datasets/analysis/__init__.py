"""Reports on data profiles."""

from fairlap.datasets.analysis.summary import report_data
from fairlap.datasets.report import DataReport

__all__ = ["DataReport", "report_data"]
