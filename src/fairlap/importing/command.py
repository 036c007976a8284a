"""The function behind `fairlap import`."""

from fairlap.benchmark.reporting import build_report
from fairlap.benchmark.result import Result
from fairlap.errors import InputError
from fairlap.importing.tools import read_runs
from fairlap.importing.tools.cases import add_cases
from fairlap.record.files import describe_file
from fairlap.record.saving import new_record, save_record
from fairlap.spec.values import Paths, StrPath, as_paths


def import_results(*files: Paths, save: StrPath | None = None) -> Result:
    """Returns the report of other tools' results. They are saved as one record, and only if every file has a result."""
    paths = list(dict.fromkeys(as_paths(files, "The path of another tool's results")))
    if not paths:
        raise InputError("There is nothing to import. Give at least one file.")
    record = new_record("import", save)
    found, refusals = [], []
    for path in paths:
        try:
            runs = read_runs(path)
        except InputError as error:
            refusals.append(str(error))
        else:
            file = describe_file("log", path)
            found += [(file, run) for run in runs]
    if refusals:
        others = ["Nothing was saved. Import the other files by themselves."] if found else []
        raise InputError("\n".join(refusals + others))
    add_cases(record, found)
    save_record(record, save, paths[0].name)
    return Result.of(build_report(record))
