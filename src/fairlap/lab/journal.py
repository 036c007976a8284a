"""Where a suite's records wait until it is whole. An interrupted suite resumes from them."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from fairlap.errors import InputError
from fairlap.record import store


class Journal:
    def __init__(self, suite: Path, records: Path) -> None:
        self._suite = suite
        self._name = re.sub(r"[^\w-]+", "-", suite.stem, flags=re.A)[:40]
        place = hashlib.sha256(os.fsencode(suite.resolve())).hexdigest()[:8]
        self._folder = records / f"unfinished-suite-{self._name}-{place}"

    def path(self, key: str) -> Path:
        return self._folder / f"{key}{store.SUFFIX}"

    def is_done(self, path: Path) -> bool:
        """What failed runs again: its device may have been at fault."""
        try:
            return not any(case.failure for case in store.load(path).header.cases)
        except InputError:
            return False

    @contextmanager
    def held(self) -> Iterator[None]:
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
        for stale in set(self._folder.iterdir()) - paths:
            stale.unlink()

    def close(self) -> Path:
        """Gives the folder its lasting name in one step, so that the next run measures afresh."""
        now = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]
        return self._folder.rename(self._folder.with_name(f"{now}-suite-{self._name}"))
