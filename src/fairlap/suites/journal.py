"""Where a suite's records wait until it is whole. An interrupted suite resumes from them."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from fairlap.errors import InputError
from fairlap.record import store
from fairlap.suites.benches import Bench, fingerprint
from fairlap.suites.tasks import Task


class JournalEntry(NamedTuple):
    task: Task
    path: Path  # Where its record goes.
    done: bool


class Journal:
    """The folder of one suite's records, from its first run until it has given its report."""

    def __init__(self, suite: Path, records: Path) -> None:
        self._suite = suite
        self._name = _as_name(suite.stem)[:40]
        place = hashlib.sha256(os.fsencode(suite.resolve())).hexdigest()[:8]
        self._folder = records / f"unfinished-suite-{self._name}-{place}"

    def entries(self, tasks: Sequence[Task], benches: Sequence[Bench], fresh: bool) -> list[JournalEntry]:
        """Returns the entry of each task. With `fresh`, none counts as done."""
        software, devices = {}, {}
        for name in {task.device for task in tasks}:
            able = [bench for bench in benches if name in bench.answers_to]
            software[name] = sorted({bench.software for bench in able})
            devices[name] = {bench.fingerprint for bench in able}
        entries = []
        for task in tasks:
            name = f"{_as_name(task.label)[-80:].lstrip('-')}-{task.key(software[task.device])}"
            path = self._folder / f"{name}{store.SUFFIX}"
            # A runtime's folder isn't hashed, so it may have been rebuilt since.
            done = not fresh and not task.installed_runtimes and _is_done(path, devices[task.device])
            entries.append(JournalEntry(task, path, done))
        return entries

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps a second run of the same suite out of the folder until the block ends."""
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{self._suite} is already running in this folder. Wait for it, or end it.") from None
            yield
        finally:
            os.close(lock)

    def keep_only(self, paths: set[Path]) -> None:
        """Removes every other record from the folder."""
        for stale in set(self._folder.iterdir()) - paths:
            stale.unlink()

    @contextmanager
    def closing(self) -> Iterator[Path]:
        """Yields the folder under its lasting name, which it gets in one step, so that the next run measures afresh.

        If the block is cut short, the suite is unfinished again, and the next run has only its report to make.
        """
        now = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]
        lasting = self._folder.with_name(f"{now}-suite-{self._name}")
        try:
            yield self._folder.rename(lasting)
        except BaseException:
            with suppress(OSError):
                lasting.rename(self._folder)
            raise


def _is_done(path: Path, fingerprints: set[str]) -> bool:
    """What failed runs again, since its device may have been at fault. So does what ran on a device that isn't here."""
    try:
        header = store.load(path).header
    except InputError:
        return False
    here = header.device is not None and fingerprint(header.device) in fingerprints
    return here and not any(case.failure for case in header.cases)


def _as_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text, flags=re.A)
