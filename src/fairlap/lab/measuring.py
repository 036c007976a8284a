"""One task on one device, in a thread that can be asked to stop."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata
from typing import Any, cast

from fairlap.devices import Device, open_device
from fairlap.devices.process import ProcessChannel
from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.lab.tasks import Task
from fairlap.measure.models import measured
from fairlap.measure.rounds import Progress
from fairlap.protocol import Channel, Runner
from fairlap.record import observations
from fairlap.record.files import without_home
from fairlap.record.labels import relabel
from fairlap.record.observations import Case, Failure, Runtime
from fairlap.record.store import Record
from fairlap.version import VERSION

_PATIENCE = 0.2  # Seconds between looks at whether to stop.


class Lost(Exception):
    """The device or its worker is gone, and the task may run elsewhere."""


class HostLost(Lost):
    """The worker is gone, and the task may be why."""


class Stopped(BaseException):
    """Unwinds a thread as Ctrl-C does the main one."""


def software() -> str:
    """The versions that a result on this host depends on."""
    found = [f"fairlap {VERSION}"]
    for name in ("executorch", "ai-edge-litert", "onnxruntime"):
        found += [f"{name} {each.version}" for each in metadata.distributions(name=name)][:1]
    return ", ".join(found)


def measure_task(task: Task, device_name: str, stopping: Callable[[], bool], progress: Progress) -> Record:
    """A failure goes in the record."""
    record = _new_record(task)
    with ExitStack() as stack:
        try:
            device = stack.enter_context(open_device(device_name))
        except FairlapError as error:
            raise Lost(str(error)) from None
        try:
            with measured(task.job, cast(Device, _StoppableDevice(device, stopping)), record, progress):
                _name_files(task, record)
            record = relabel(record, [f"baseline of {task.label}", task.label][-len(record.header.cases) :])
        except Exception as error:  # Whatever it is, it must not cost the other cases.
            record = failed_record(task, error, device_name)
    for case in record.header.cases:
        if case.failure:
            for path, name in task.names.items():
                case.failure.message = case.failure.message.replace(without_home(path), name)
    return record


def failed_record(task: Task, error: Exception, device_name: str = "unknown") -> Record:
    message = without_home(str(error) if isinstance(error, FairlapError) else f"{type(error).__name__}: {error}")
    failure = Failure(fault="input" if isinstance(error, InputError) else "measure", message=message)
    record = _new_record(task)
    record.header.device = observations.Device(name=device_name)
    record.header.cases = [Case(label=task.label, runtime=Runtime(name=""), failure=failure)]
    return record


def _new_record(task: Task) -> Record:
    record = Record.begin("compare" if task.job.compared else "run", task.commit)
    record.header.criteria = task.criteria
    return record


def _name_files(task: Task, record: Record) -> None:
    """Gives each file the suite's name for it, so that history sees one line wherever the task ran."""
    paths = {without_home(path): path for path in task.files}
    for file in [file for case in record.header.cases for file in case.files]:
        if path := paths.get(file.path):
            if file.sha256 != task.files[path]:
                raise MeasureError(f"{path} changed while the suite ran. Run the suite again.")
            file.path = task.names[path]


class _Stoppable:
    """Stands in for a device or a channel."""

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
        local = isinstance(channel, ProcessChannel)  # Others take a timeout as a sign that the device is lost.
        return cast(Channel, _StoppableChannel(channel, self._stopping)) if local else channel


class _StoppableChannel(_Stoppable):
    def receive(self, timeout: float) -> Any:
        deadline = time.monotonic() + timeout
        while True:
            self._check()
            try:
                return self._inner.receive(min(_PATIENCE, timeout))
            except TimeoutError:
                if time.monotonic() >= deadline:
                    raise
