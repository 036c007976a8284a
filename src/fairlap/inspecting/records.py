"""The function behind `fairlap report`."""

from fairlap.benchmark.reporting import join_reports
from fairlap.benchmark.result import Result
from fairlap.datasets.analysis.reporting import report_data
from fairlap.datasets.result import DataResult
from fairlap.errors import InputError
from fairlap.record.loading import load_records
from fairlap.reports import Warning, warning
from fairlap.spec.values import Paths, as_paths


def report(*records: Paths) -> Result | DataResult:
    """Returns the result that saved records hold, without measuring anything again."""
    skipped: list[Warning] = []
    paths = as_paths(records, "The path of a record")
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
