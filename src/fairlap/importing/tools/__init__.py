"""Other tools' results. A format is one file with `TITLE`, `MARKS` and `read`, and a row in `FORMATS`.

Its log comes without prefixes or colours. An example in `CLEAN`, in tests/importing/tool_logs.py, is tested in every
untidy form.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from fairlap.errors import InputError
from fairlap.formats.sniff import wrong_format
from fairlap.importing.tools import (
    executor_runner,
    executorch_text,
    fai_pep,
    ios_app,
    litert,
    litert_lm,
    llama_batched,
    llama_bench,
    llama_timings,
    minibench,
    onnxruntime,
    perf_test,
    xctest,
)
from fairlap.importing.tools.log import Log, read_log
from fairlap.importing.tools.pooling import pool_repeats
from fairlap.importing.tools.run import ToolRun
from fairlap.record.store import is_record

MAX_CASES = 5000


class Format(Protocol):
    @property
    def TITLE(self) -> str: ...

    @property
    def MARKS(self) -> tuple[str, ...]:
        """A log of this format holds at least one of these."""

    def read(self, log: Log) -> Iterator[ToolRun]: ...


FORMATS: list[Format] = [
    *(executor_runner, executorch_text, minibench, fai_pep, xctest),
    *(litert, litert_lm, onnxruntime, perf_test),
    *(llama_bench, llama_batched, llama_timings, ios_app),
]
_KNOWN = f"The known formats are: {'; '.join(known.TITLE for known in FORMATS)}."


def read_runs(path: Path) -> list[ToolRun]:
    """Returns the runs of every tool that wrote to the file. At least one of them has a result."""
    if is_record(path):
        raise InputError(f"{path} is already a fairlap record. Show it with `fairlap report`.")
    log = read_log(path, [mark for known in FORMATS for mark in known.MARKS])
    formats = [known for known in FORMATS if any(mark in log.marks for mark in known.MARKS)]
    try:
        found = [run for known in formats for run in known.read(log)]
    except RecursionError as error:
        raise InputError(
            f"{path} holds JSON that nests deeper than any tool's. Import the tool's own output."
        ) from error
    runs = pool_repeats([run for run in found if run.measured or run.failure])
    results = [run for run in runs if not run.failure]
    if not results:
        raise _no_result(path, log, found)
    if len(runs) > MAX_CASES:
        raise InputError(f"{path} holds {len(runs)} unlike runs, over the limit of {MAX_CASES}. Split it.")
    if log.damaged:
        results[-1].note("damaged-result", f"{path.name} has {_damage(log)}.")
    return runs


def _damage(log: Log) -> str:
    entries = "1 entry that is" if log.damaged == 1 else f"{log.damaged} entries that are"
    return f"{entries} cut short, wrapped or not as the tool writes them"


def _no_result(path: Path, log: Log, runs: list[ToolRun]) -> InputError:
    if log.damaged:
        cause, advice = f"it has {_damage(log)}", "Import the tool's whole output, with each line unbroken."
    elif failed := next((run for run in runs if run.failure), None):
        cause = f"{failed.name or 'its run'}: {failed.failure}"
        advice = "The log ends early or the run failed; the end of the log may say which."
    elif notes := [note for run in runs for note in run.notes if note.code == "unknown-metric"]:
        cause, advice = "none of its metrics is one that fairlap defines", notes[0].message
    elif {"\0", "\ufffd"} & set(log.text[:512]):  # Not text.
        return wrong_format(path, "a log that fairlap can import", _KNOWN)
    else:
        cause, advice = "it is in an unknown format, or the tool measured nothing", _KNOWN
    return InputError(f"{path} holds no result: {cause}. {advice}")
