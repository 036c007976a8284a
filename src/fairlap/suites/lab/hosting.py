"""What a suite calls on a worker: its offer, its host's files by hash, and the measurement of a task."""

import asyncio
import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from distributed import Status, Worker, get_worker

from fairlap.measure.rounds import WAITING
from fairlap.platforms import cache_folder
from fairlap.record import store
from fairlap.record.files import describe_file, without_home
from fairlap.suites.benches import Bench
from fairlap.suites.measuring import Lost, Stopped, changed_files, measure_task
from fairlap.suites.paths import with_paths
from fairlap.suites.tasks import Task
from fairlap.version import VERSION

RESOURCE = "fairlap"  # Tells fairlap's workers from a cluster's others.
VERSIONED = f"fairlap {VERSION}"
KEEP_DAYS = 14
PRUNE_SECONDS = 3600
OFFERS: dict[str, Bench] = {}  # By the id of the Dask worker. Each one's own id is still as --device takes it.
LOCKED_OUT: set[str] = set()  # The Dask workers that wait for a device's lock, and so have no runner.


def offer(dask_worker: Worker) -> Bench:
    """Returns the bench that a worker offers."""
    return OFFERS[dask_worker.id]


def _folder() -> Path:
    folder = cache_folder() / "lab"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def lacks(hashes: list[str]) -> list[str]:
    """Returns the hashes of the files that this host doesn't have. The others count as used now."""
    missing = []
    for sha256 in hashes:
        try:
            # The time of writing stays, or a task that is measuring the file would take it for changed.
            os.utime(_folder() / sha256, ns=(time.time_ns(), (_folder() / sha256).stat().st_mtime_ns))
        except FileNotFoundError:
            missing.append(sha256)
    return missing


async def receive(sha256: str, transfer: str, piece: bytes) -> bool:
    """Appends a piece to a file. An empty one ends the file, and returns False if the whole has another hash."""

    def write() -> bool:
        partial = _folder() / f"{transfer}.partial"
        with partial.open("ab") as stream:
            stream.write(piece)
            if piece:
                return True
            os.fsync(stream.fileno())
        if describe_file("", partial).sha256 != sha256:
            partial.unlink()
            return False
        partial.replace(_folder() / sha256)
        return True

    return await asyncio.to_thread(write)  # The worker must go on answering the scheduler.


def abandon(transfer: str) -> None:
    """Removes what has arrived of a file."""
    (_folder() / f"{transfer}.partial").unlink(missing_ok=True)


def prune() -> None:
    """Removes files that no suite has used lately, and what a killed process left."""
    for path in _folder().iterdir():
        with suppress(FileNotFoundError):
            kept = PRUNE_SECONDS if path.suffix == ".partial" else KEEP_DAYS * 86_400
            if time.time() - max(path.stat().st_atime, path.stat().st_mtime) > kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def run(task: Task) -> bytes | Lost | list[str]:
    """Returns the record's bytes, or why the device is lost, or the hashes of files that must be sent again."""
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]

    def stopping() -> bool:
        return bool(worker.status != Status.running or state.state == "cancelled")

    def note(doing: str, done: float | None) -> None:
        (LOCKED_OUT.add if doing.startswith(WAITING) else LOCKED_OUT.discard)(worker.id)

    with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
        root = Path(scratch, "files")
        try:
            here = _laid_out(task, root)
        except FileNotFoundError:
            return list(task.files.values())
        try:
            record = measure_task(here, offer(worker).id, stopping, note)
        except Lost as loss:
            return loss
        except Stopped:
            return Lost("Its worker was ended.")
        finally:
            LOCKED_OUT.discard(worker.id)
        # Damage always ends in a failure, since a task that gets to its end checks its files.
        if any(case.failure for case in record.header.cases) and (damaged := changed_files(here)):
            for path in damaged:
                (_folder() / here.files[path]).unlink(missing_ok=True)
            return [here.files[path] for path in damaged]
        record.header.host = offer(worker).name.removeprefix(f"{offer(worker).id}@")
        for case in record.header.cases:
            if case.failure:
                case.failure.message = without_home(case.failure.message.replace(without_home(str(root)), ""))
        store.save(record, Path(scratch, "record"))
        return Path(scratch, "record").read_bytes()


def _laid_out(task: Task, root: Path) -> Task:
    """Returns the task with its paths under `root`, where its files are linked as they lie on the suite's host.

    They keep their names and places, since a model's companions, such as its tokenizer, are found by them.
    """

    def moved(path: str) -> str:
        return f"{root}{path}" if path.startswith("/") and path not in task.installed_runtimes else path

    for path, sha256 in task.files.items():
        link = Path(moved(path))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(_folder() / sha256)
    spec = with_paths(task.spec, lambda name, value: [moved(value)])
    return replace(
        task,
        spec=replace(spec, models=tuple(Path(moved(str(model))) for model in spec.models)),
        files={moved(path): sha256 for path, sha256 in task.files.items()},
        names={moved(path): name for path, name in task.names.items()},
    )
