"""Measures one task on one device, in a thread that can be asked to stop."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from fairlap.benchmark.measuring import measure
from fairlap.devices import OpenDevice, open_device
from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.protocol import Channel, Runner
from fairlap.record import observations
from fairlap.record.files import describe_file, without_home
from fairlap.record.labels import relabel
from fairlap.record.observations import Case, Failure, Runtime
from fairlap.record.store import Record
from fairlap.spec.keywords import Progress
from fairlap.suites.analysis import own_cases
from fairlap.suites.tasks import Task

_POLL_SECONDS = 0.2  # Between checks of whether to stop.


class Lost(Exception):
    """The device or its worker is gone, and the task may run elsewhere."""


class HostLost(Lost):
    """The worker is gone, and the task may be why."""


class DeviceLost(Lost):
    """The device went during the task, which may be why."""


class Stopped(BaseException):
    """Unwinds a thread as Ctrl-C does the main one."""


def measure_task(task: Task, device_name: str, stopping: Callable[[], bool], progress: Progress) -> Record:
    """Returns the task's record, which holds any failure. Raises Lost if the device is gone."""
    record = _new_record(task)
    with ExitStack() as stack:
        try:
            device = stack.enter_context(open_device(device_name))
        except FairlapError as error:
            raise Lost(str(error)) from None
        try:
            measure(task.spec, cast(OpenDevice, _StoppableDevice(device, stopping)), record, progress)
            _check_and_name_files(task, record)
            # The right outputs can come with the model, without a word of them in the suite.
            expected = any(file.role == "expected" for file in record.header.cases[-1].files)
            record.header.criteria = replace(task.criteria, expected=task.criteria.expected or expected)
            record = relabel(record, _labels(task, record))
        except Exception as error:  # Whatever it is, it must not cost the other cases.
            record = failed_record(task, error, device_name)
    failures = [case.failure for case in record.header.cases if case.failure]
    for failure in failures:
        for path, name in task.names.items():
            failure.message = failure.message.replace(without_home(path), name)
    if failures and not stopping():
        try:
            with open_device(device_name):
                pass
        except FairlapError:
            raise DeviceLost(failures[0].message) from None
    return record


def changed_files(task: Task) -> list[str]:
    """Returns the paths of the task's files that are gone, or no longer have their hash."""

    def same(path: str) -> bool:
        try:
            return describe_file("", Path(path)).sha256 == task.files[path]
        except OSError:
            return False

    return [path for path in task.files if not same(path)]


def failed_record(task: Task, error: Exception, device_name: str = "unknown") -> Record:
    """Returns the record of a task that could not be measured."""
    message = without_home(str(error) if isinstance(error, FairlapError) else f"{type(error).__name__}: {error}")
    failure = Failure(fault="input" if isinstance(error, InputError) else "measure", message=message)
    record = _new_record(task)
    record.header.device = observations.Device(name=device_name)
    record.header.cases = [Case(label=task.label, runtime=Runtime(name=""), failure=failure)]
    return record


def _new_record(task: Task) -> Record:
    record = Record.begin(task.spec.command, task.commit)
    record.header.criteria = task.criteria
    return record


def _labels(task: Task, record: Record) -> list[str]:
    """Returns the suite's labels for a record's cases. One such as "model.pte, prefill" keeps its step."""
    labels = {}
    for case in own_cases(record):
        step = case.label.rpartition(task.spec.models[-1].name)[2].partition(", ")[2]
        labels[case.label] = f"{task.label}, {step}" if step else task.label
        if case.baseline:
            labels[case.baseline] = f"baseline of {labels[case.label]}"
    return [labels[case.label] for case in record.header.cases]


def _check_and_name_files(task: Task, record: Record) -> None:
    """Gives each file the suite's name for it, so that history sees one line wherever the task ran."""
    # The measurement has watched its files. This finds those that changed between the suite's start and the task's.
    changed, paths = changed_files(task), {without_home(path): path for path in task.files}
    for file in [file for case in record.header.cases for file in case.files]:
        if path := paths.get(file.path):
            changed += [path] if file.sha256 != task.files[path] else []
            file.path = task.names[path]
    if changed:
        raise MeasureError(f"{changed[0]} changed while the suite ran. Run the suite again.")


class _Stoppable:
    """Wraps a device or a channel, and raises Stopped in the thread that uses it once the suite is ending."""

    def __init__(self, inner: Any, stopping: Callable[[], bool]) -> None:
        self._inner, self._stopping = inner, stopping

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def _check(self) -> None:
        if self._stopping():
            raise Stopped


class _StoppableDevice(_Stoppable):
    def now(self) -> Any:
        self._check()
        return self._inner.now()

    def start(self, runner: Runner, threads: int | None) -> Channel:
        self._check()
        channel: Channel = self._inner.start(runner, threads)
        piped = self._inner.platform.kind in ("computer", "android")  # An app's channel can't go on after a timeout.
        return cast(Channel, _StoppableChannel(channel, self._stopping)) if piped else channel


class _StoppableChannel(_Stoppable):
    def receive(self, timeout: float) -> Any:
        deadline = time.monotonic() + timeout
        while True:
            self._check()
            try:
                return self._inner.receive(min(_POLL_SECONDS, timeout))
            except TimeoutError:
                if time.monotonic() >= deadline:
                    raise
