"""Reports on data profiles."""

from fairlap.analysis.data.report import DataReport
from fairlap.analysis.data.summary import report_data

__all__ = ["DataReport", "report_data"]
