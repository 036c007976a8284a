from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fairlap.analysis.suite import Measured, PlannedCase, SuitePlan, SuiteReport, report_suite
from fairlap.api.results import Viewable
from fairlap.api.saving import FOLDER, StrPath, new_record
from fairlap.api.settings import criteria_of, silent
from fairlap.errors import InputError, require_extra
from fairlap.formats.suite import Matrix, read_suite
from fairlap.lab.benches import Bench, Here, Lab
from fairlap.lab.dispatch import dispatch, estimate
from fairlap.lab.journal import Journal
from fairlap.lab.tasks import Task, make_tasks
from fairlap.measure.rounds import Progress
from fairlap.record import store
from fairlap.render.junit import render_junit, write_junit
from fairlap.render.markdown import render_markdown
from fairlap.render.suite import render_suite


class SuiteResult(Viewable, SuiteReport):
    _render = render_suite

    def to_markdown(self) -> str:
        return render_markdown(self)

    def to_junit(self, path: StrPath | None = None) -> str:
        """With a path, it is written there too."""
        text = render_junit(self)
        if path is not None:
            write_junit(text, Path(path))
        return text


def suite(
    file: StrPath,
    *,
    gate: float | None = None,
    scheduler: str | None = None,
    tls: StrPath | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> SuiteResult:
    """Measures every case of a suite file. `gate` is a share, and replaces the file's gates."""
    path, matrices = Path(file), _read(Path(file), gate)
    commit = new_record("suite", None).header.commit
    journal = Journal(path, FOLDER)
    with _open_lab(matrices, scheduler, tls) as lab:
        tasks = [replace(task, commit=commit) for task in make_tasks(path, matrices, lab.devices_for)]
        paths = _paths(tasks, lab.benches(), journal)
        with journal.held():
            resumed = {each for each in paths if not fresh and journal.is_done(each)}
            journal.keep_only(resumed)
            if resumed:
                progress(f"Resuming: {len(resumed):,} of {len(tasks):,} are done", None)
            orders = [order for order in zip(tasks, paths, strict=True) if order[1] not in resumed]
            dispatch(orders, lab, progress, len(resumed))
            folder = journal.close()
    parts = [
        Measured(task.label, store.load(folder / each.name), task.budgets, bool(task.job.expect), each in resumed)
        for task, each in zip(tasks, paths, strict=True)
    ]
    return SuiteResult.of(report_suite(parts))


def plan_suite(
    file: StrPath,
    *,
    gate: float | None = None,
    scheduler: str | None = None,
    tls: StrPath | None = None,
    fresh: bool = False,
) -> SuitePlan:
    """Checks a suite file, and says what `suite` would measure and about how long that would take."""
    path, matrices = Path(file), _read(Path(file), gate)
    journal = Journal(path, FOLDER)
    with _open_lab(matrices, scheduler, tls) as lab:
        tasks, benches = make_tasks(path, matrices, lab.devices_for), lab.benches()
    cases = [
        PlannedCase(
            label=task.label,
            device=task.device,
            time=round(task.seconds * 1e9),
            baseline=task.names[str(task.job.targets[0].model)] if task.job.compared else None,
            resumed=not fresh and journal.is_done(record),
        )
        for task, record in zip(tasks, _paths(tasks, benches, journal), strict=True)
    ]
    left = [task for task, case in zip(tasks, cases, strict=True) if not case.resumed]
    return SuitePlan(cases=cases, time=round(estimate(left, benches) * 1e9))


def _read(path: Path, gate: float | None) -> list[Matrix]:
    matrices = read_suite(path)
    if gate is not None:
        matrices = [replace(matrix, gate=criteria_of(gate).gate) for matrix in matrices]
    if any(matrix.gate is not None for matrix in matrices) and not any(matrix.baseline for matrix in matrices):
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
    from fairlap.lab.cluster import connect
    from fairlap.lab.network import endpoint

    with connect(endpoint(scheduler, tls)) as cluster:
        yield cluster


def _paths(tasks: list[Task], benches: list[Bench], journal: Journal) -> list[Path]:
    software = {
        name: sorted({bench.software for bench in benches if name in bench.answers_to})
        for name in {task.device for task in tasks}
    }
    return [journal.path(task.key(software[task.device])) for task in tasks]
