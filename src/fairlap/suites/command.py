from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from fairlap.errors import InputError, require_extra
from fairlap.record import store
from fairlap.record.destinations import not_written
from fairlap.record.saving import FOLDER, make_folder, new_record
from fairlap.render.results import Readable, Viewable
from fairlap.render.suite import render_plan, render_suite, suite_markdown
from fairlap.spec.keywords import Progress, silent
from fairlap.spec.settings import Settings, Share, criteria_of
from fairlap.spec.values import StrPath
from fairlap.suites.analysis import PlannedCase, SuitePlan, SuiteReport, report_suite
from fairlap.suites.benches import Here, Lab
from fairlap.suites.dispatch import dispatch, estimate
from fairlap.suites.file import Matrix, read_suite
from fairlap.suites.journal import Journal
from fairlap.suites.junit import JUNIT, render_junit
from fairlap.suites.measuring import failed_record
from fairlap.suites.tasks import make_tasks


class SuiteResult(Viewable, SuiteReport):
    _render = render_suite

    def to_markdown(self) -> str:
        return suite_markdown(self)

    def to_junit(self, path: StrPath | None = None) -> str:
        """With a path, it is written there too."""
        text = render_junit(self)
        if path is not None:
            JUNIT.write(Path(path), text.encode())
        return text


class PlanResult(Readable, SuitePlan):
    _render = render_plan


def suite(
    file: StrPath,
    *,
    gate: Share | None = None,
    time: float | None = None,
    scheduler: str | None = None,
    tls: StrPath | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> SuiteResult:
    """Measures every case of a suite file. `gate`, such as "5%", and `time`, for each case, replace the file's."""
    with running_suite(file, gate, time, scheduler, tls, fresh, progress) as result:
        return result


@contextmanager
def running_suite(
    file: StrPath,
    gate: Share | None,
    time: float | None,
    scheduler: str | None,
    tls: StrPath | None,
    fresh: bool,
    progress: Progress,
) -> Iterator[SuiteResult]:
    """Yields the result. Until the block has ended, an interrupted suite can still resume."""
    path, matrices = Path(file), _read(Path(file), gate, time)
    commit = new_record("suite", None).header.commit
    journal = Journal(path, FOLDER)
    records: list[store.Record] = []
    with ExitStack() as stack:
        with _open_lab(matrices, scheduler, tls) as lab:
            tasks = [replace(task, commit=commit) for task in make_tasks(path, matrices, lab.devices_for)]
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
    gate: Share | None = None,
    time: float | None = None,
    scheduler: str | None = None,
    tls: StrPath | None = None,
    fresh: bool = False,
) -> PlanResult:
    """Checks a suite file, and says what `suite` would measure and about how long that would take."""
    path, matrices = Path(file), _read(Path(file), gate, time)
    with _open_lab(matrices, scheduler, tls) as lab:
        tasks, benches = make_tasks(path, matrices, lab.devices_for), lab.benches()
    entries = Journal(path, FOLDER).entries(tasks, benches, fresh)
    cases = [
        PlannedCase(
            label=task.label,
            device=task.device,
            time=round(task.seconds * 1e9),
            baseline=task.names[str(task.job.targets[0].model)] if task.job.compared else None,
            resumed=done,
        )
        for task, _, done in entries
    ]
    left = [entry.task for entry in entries if not entry.done]
    return PlanResult(cases=cases, time=round(estimate(left, benches) * 1e9))


def _read(path: Path, gate: Share | None, time: float | None) -> list[Matrix]:
    matrices = read_suite(path)
    if gate is not None:
        allowed = criteria_of(gate).gate
        # A case with no baseline is exempt only if the file holds it to something else.
        matrices = [
            replace(matrix, gate=allowed if matrix.baseline or not (matrix.budgets or matrix.expect) else matrix.gate)
            for matrix in matrices
        ]
    if time is not None:
        matrices = [replace(matrix, time=Settings(time=time).time) for matrix in matrices]
    gated = gate is not None or any(matrix.gate is not None for matrix in matrices)
    if gated and not any(matrix.baseline for matrix in matrices):
        raise InputError(f"{path}: there is a gate, and no baseline to compare with. Give one, or use budgets.")
    return matrices


@contextmanager
def _open_lab(matrices: list[Matrix], scheduler: str | None, tls: StrPath | None) -> Iterator[Lab]:
    if scheduler is None:
        if tls is not None:
            raise InputError("--tls is for a lab. Give --scheduler too.")
        yield Here(list(dict.fromkeys(name for matrix in matrices for name in matrix.devices)))
        return
    require_extra("lab", "--scheduler", "distributed")
    from fairlap.suites.lab.cluster import connect
    from fairlap.suites.lab.network import endpoint

    with connect(endpoint(scheduler, tls)) as cluster:
        yield cluster
