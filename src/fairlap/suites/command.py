"""The public functions of suites, and their results."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from fairlap.benchmark.result import report_tables
from fairlap.errors import InputError, require_extra
from fairlap.record import store
from fairlap.record.destinations import not_written
from fairlap.record.saving import FOLDER, make_folder, new_record
from fairlap.spec.keywords import Progress, silent
from fairlap.spec.values import StrPath
from fairlap.suites.analysis import PlannedCase, SuitePlan, SuiteReport, report_suite
from fairlap.suites.benches import Lab, LocalLab
from fairlap.suites.dispatch import dispatch, estimate
from fairlap.suites.document import plan_document, suite_document
from fairlap.suites.file import CaseTable, read_suite
from fairlap.suites.journal import Journal
from fairlap.suites.junit import JUNIT, render_junit
from fairlap.suites.measuring import failed_record
from fairlap.suites.tasks import make_tasks
from fairlap.view.document import Document
from fairlap.view.result import Rows, Shown, flat


class SuiteResult(Shown, SuiteReport):
    """What `suite` returns."""

    def document(self) -> Document:
        return suite_document(self)

    def tables(self) -> dict[str, Rows]:
        return report_tables(self) | {"outcomes": list(map(flat, self.outcomes))}

    def to_junit(self, path: StrPath | None = None) -> str:
        """Returns the report as JUnit XML. With a path, it is written there too."""
        text = render_junit(self)
        if path is not None:
            JUNIT.write(Path(path), text.encode())
        return text


class PlanResult(Shown, SuitePlan):
    """What `plan_suite` returns."""

    def document(self) -> Document:
        return plan_document(self)

    def tables(self) -> dict[str, Rows]:
        return {"cases": list(map(flat, self.cases))}


def suite(
    file: StrPath,
    *,
    gate: float | str | None = None,
    time: float | None = None,
    scheduler: str | None = None,
    tls: StrPath | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> SuiteResult:
    """Measures every case of a suite file, and returns one report of them all.

    `gate`, such as "5%", replaces the file's gates, and `time` its seconds for each case. With the address of a lab's
    `scheduler`, and its `tls` folder if it has one, the cases run there. An interrupted suite resumes, unless `fresh`.
    """
    with running_suite(file, gate, time, scheduler, tls, fresh, progress) as result:
        return result


@contextmanager
def running_suite(
    file: StrPath,
    gate: float | str | None,
    time: float | None,
    scheduler: str | None,
    tls: StrPath | None,
    fresh: bool,
    progress: Progress,
) -> Iterator[SuiteResult]:
    """Yields the result. Until the block has ended, an interrupted suite can still resume."""
    path, tables = Path(file), _read(Path(file), gate, time)
    commit = new_record("suite", None).header.commit
    journal = Journal(path, FOLDER)
    records: list[store.Record] = []
    with ExitStack() as stack:
        with _open_lab(tables, scheduler, tls) as lab:
            tasks = [replace(task, commit=commit) for task in make_tasks(path, tables, lab.devices_for)]
            make_folder()
            stack.enter_context(journal.held())
            entries = journal.entries(tasks, lab.benches(), fresh)
            resumed = {entry.path for entry in entries if entry.done}
            journal.keep_only(resumed)
            if resumed:
                progress(f"Resuming: {len(resumed):,} of {len(tasks):,} are done", None)
            try:
                dispatch([(each.task, each.path) for each in entries if not each.done], lab, progress, len(resumed))
            except OSError as error:  # The disk is full, say. What was saved is reported, and stays to be resumed.
                cause = InputError(f"{not_written(FOLDER, error)} Put that right, and run the suite again to resume.")
                records = [
                    store.load(path) if path.exists() else failed_record(task, cause) for task, path, _ in entries
                ]
        if not records:
            folder = stack.enter_context(journal.closing())
            records = [store.load(folder / entry.path.name) for entry in entries]
        yield SuiteResult.of(report_suite(records, [entry.done for entry in entries]))


def plan_suite(
    file: StrPath,
    *,
    gate: float | str | None = None,
    time: float | None = None,
    scheduler: str | None = None,
    tls: StrPath | None = None,
    fresh: bool = False,
) -> PlanResult:
    """Checks a suite file, and returns what `suite` would measure and about how long that would take."""
    path, tables = Path(file), _read(Path(file), gate, time)
    with _open_lab(tables, scheduler, tls) as lab:
        tasks, benches = make_tasks(path, tables, lab.devices_for), lab.benches()
    entries = Journal(path, FOLDER).entries(tasks, benches, fresh)
    cases = [
        PlannedCase(
            label=task.label,
            device=task.device,
            time=round(task.seconds * 1e9),
            baseline=task.name_of(task.spec.models[0]) if len(task.spec.models) > 1 else None,
            resumed=done,
        )
        for task, _, done in entries
    ]
    left = [entry.task for entry in entries if not entry.done]
    return PlanResult(cases=cases, time=round(estimate(left, benches) * 1e9))


def _read(path: Path, gate: float | str | None, time: float | None) -> list[CaseTable]:
    """Returns the file's tables, with the gate and the time that replace their own."""
    given = {name: value for name, value in {"gate": gate, "time": time}.items() if value is not None}
    tables = []
    for table in read_suite(path):
        spec = table.spec.with_options(given)
        if not table.baseline and (spec.budgets or table.expect):  # The file holds it to something else.
            spec = replace(spec, gate=table.spec.gate)
        tables.append(replace(table, spec=spec))
    gated = gate is not None or any(table.spec.gate is not None for table in tables)
    if gated and not any(table.baseline for table in tables):
        raise InputError(f"{path}: there is a gate, and no baseline to compare with. Give one, or use budgets.")
    return tables


@contextmanager
def _open_lab(tables: list[CaseTable], scheduler: str | None, tls: StrPath | None) -> Iterator[Lab]:
    if scheduler is None:
        if tls is not None:
            raise InputError("--tls is for a lab. Give --scheduler too.")
        yield LocalLab(list(dict.fromkeys(name for table in tables for name in table.devices)))
        return
    require_extra("lab", "--scheduler", "distributed")
    from fairlap.suites.lab.cluster import connect
    from fairlap.suites.lab.network import endpoint

    with connect(endpoint(scheduler, tls)) as cluster:
        yield cluster
