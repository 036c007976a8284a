"""Exports variants, several at a time, and keeps them in the user's cache under the hash of what they are made of."""

import hashlib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import msgspec
import psutil

from fairlap.errors import FairlapError
from fairlap.exporting.command import export, job_for
from fairlap.exporting.exporter import Exporters
from fairlap.exporting.job import SUFFIXES
from fairlap.platforms import cache_folder
from fairlap.record.files import describe_file, write_atomically
from fairlap.spec.keywords import Progress
from fairlap.tuning.report import Variant
from fairlap.tuning.request import Request
from fairlap.tuning.study import ANSWER_FILE, Study, Survey
from fairlap.version import VERSION

PLAIN = Variant("executorch")
CACHE_BYTES = 10 * 10**9
_IN_USE_SECONDS = 6 * 3600  # Another search may still need what is newer than this.
_CONVERTERS = {"torch", "torchao", "executorch", "transformers", "onnx", "onnxscript", "onnxruntime"}
_MOST_WORKERS = 4
_EXPORT_BYTES, _COPIES = 1.5e9, 10  # An export takes about this much memory, and this many copies of the weights.
Task = Callable[[Progress], object]


class Stopped(Exception):
    """The time ran out, or the search was interrupted."""


def hash_of(*parts: object) -> str:
    """Returns a name for whatever is made of these parts."""
    return hashlib.sha256(msgspec.json.encode(parts, enc_hook=str, order="sorted")).hexdigest()[:20]


class Workshop:
    def __init__(self, request: Request, notify: Callable[[str], None]) -> None:
        self.cache = cache_folder() / "tune"
        self.calibration: Path | None = None  # The prepared samples, once they are split.
        self.calibration_samples = 0
        self._calibrated_on: str | None = None  # The hash of that file.
        self.survey, self.fingerprint = Survey(""), ""
        self.workers = 1
        self._request, self._notify = request, notify
        self.cache.mkdir(parents=True, exist_ok=True)
        self._exporters = Exporters(self.cache)

    def open(self, tell: Callable[[], None]) -> None:
        """Makes the plain export. A function can load other weights each time, so only its result names the model.

        The export starts at once beside that, and is stopped if it turns out to be in the cache.
        """

        def identify(progress: Progress) -> None:
            self.survey = msgspec.json.decode(self._ask("survey", progress), type=Survey)
            self.fingerprint = hash_of(self.survey, _exporter(), self._request.name, self._request.exporting)

        def export_plain(progress: Progress) -> None:
            def until_found(doing: str, done: float | None) -> None:
                progress(doing, done)
                if self.fingerprint and self.model(PLAIN).exists():
                    raise Stopped

            self._export(PLAIN, staging, until_found, self._notify)

        tell()
        self._tidy()
        with tempfile.TemporaryDirectory(dir=self.cache) as scratch:
            staging, self.workers = Path(scratch, "plain"), min(_cpus(), 2)
            for error in self.together([identify, export_plain], tell):
                if isinstance(error, FairlapError):
                    raise error
            self._keep(PLAIN, staging)
        needed = _EXPORT_BYTES + _COPIES * self.model(PLAIN).stat().st_size
        self.workers = max(1, min(_cpus(), _MOST_WORKERS, int(psutil.virtual_memory().available / needed)))

    def close(self) -> None:
        """Ends the exporting processes."""
        self._exporters.close()

    def calibrate_on(self, path: Path, samples: int) -> None:
        """Takes the file of prepared samples on which static int8 is calibrated."""
        self.calibration, self.calibration_samples = path, samples
        self._calibrated_on = describe_file("", path).sha256

    def model(self, variant: Variant) -> Path:
        """Returns where the variant is, if it has been built."""
        calibrated = self._calibrated_on if variant.quantize == "int8" else None
        return (
            self.cache / hash_of(self.fingerprint, variant, calibrated) / f"{self._request.name}{SUFFIXES[variant.to]}"
        )

    def build(self, variant: Variant, progress: Progress) -> None:
        """Exports the variant, unless the cache has it."""
        with tempfile.TemporaryDirectory(dir=self.cache) as scratch:
            if not self.model(variant).exists():
                self._export(variant, Path(scratch, "made"), progress, lambda text: None)
            self._keep(variant, Path(scratch, "made"))

    def discard(self, variant: Variant) -> None:
        """Removes a variant that didn't run, in case its files are at fault."""
        shutil.rmtree(self.model(variant).parent, ignore_errors=True)

    def study(self, progress: Progress) -> Study:
        """Returns the model's sensitivity to rounding, on the calibration samples."""
        path = self.cache / hash_of(self.fingerprint, self._calibrated_on) / ANSWER_FILE
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=Study)
        found = self._ask("study", progress)
        with write_atomically(path) as stream:
            stream.write(found)
        return msgspec.json.decode(found, type=Study)

    def options(self, variant: Variant, calibration: Path | None) -> dict[str, Any]:
        """Returns the keywords with which `export` makes the variant."""
        own = msgspec.structs.asdict(variant) | {"quantize": variant.quantize or "none"}
        data = {"data": calibration} if variant.quantize == "int8" else {}
        return {
            **{name: value for name, value in own.items() if value},
            **data,
            **self._request.exporting,
            "name": self._request.name,
        }

    def together(
        self, tasks: Sequence[Task], tell: Callable[[], None], deadline: float = float("inf")
    ) -> list[FairlapError | Stopped | None]:
        """Runs the tasks side by side, and returns how each one failed. None of them outlives this call."""
        stop = threading.Event()

        def watch(doing: str, done: float | None) -> None:
            if stop.is_set() or time.monotonic() > deadline:
                raise Stopped

        def attempt(task: Task) -> FairlapError | Stopped | None:
            try:
                watch("", None)
                task(watch)
            except (FairlapError, Stopped) as error:
                return error
            return None

        with ThreadPoolExecutor(self.workers) as pool:
            try:
                running = [pool.submit(attempt, task) for task in tasks]
                while wait(running, timeout=1).not_done:
                    tell()
            finally:
                stop.set()
        return [each.result() for each in running]

    def _tidy(self) -> None:
        """Removes the entries that were used longest ago, until the cache is within its size."""
        room, now = CACHE_BYTES, time.time()
        with suppress(OSError):  # Another search may be removing them too.
            for entry in sorted(self.cache.iterdir(), key=lambda path: -path.stat().st_mtime):
                room -= sum(path.stat().st_size for path in entry.rglob("*"))
                if room < 0 and now - entry.stat().st_mtime > _IN_USE_SECONDS:
                    shutil.rmtree(entry, ignore_errors=True)

    def _export(self, variant: Variant, folder: Path, progress: Progress, notify: Callable[[str], None]) -> None:
        options = self.options(variant, self.calibration)
        export(self._request.source, folder, **options, progress=progress, notify=notify, exporter=self._exporters.run)

    def _keep(self, variant: Variant, made: Path) -> None:
        """One rename puts all the files there, so an entry is whole or absent."""
        entry = self.model(variant).parent
        if not self.model(variant).exists():
            self.discard(variant)
            made.rename(entry)
        os.utime(entry)

    def _ask(self, task: str, progress: Progress) -> bytes:
        with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
            calibration = [str(self.calibration)] if self.calibration else []
            job = msgspec.structs.replace(
                job_for(self._request.source),
                task=task,
                folder=scratch,
                calibration=calibration,
                study_threads=_cpus() // self.workers,
                **self._request.exporting,
            )
            self._exporters.run(job, progress, lambda text: None)
            return Path(scratch, ANSWER_FILE).read_bytes()


def _exporter() -> list[str]:
    """Returns what tells one way of exporting from another. A checkout changes without a new version."""
    code = sorted(Path(__file__).parents[1].glob("runners/export/**/*.py"))
    versions = sorted(f"{each.name} {each.version}" for each in distributions() if each.name in _CONVERTERS)
    return [VERSION, *versions, *(describe_file("", path).sha256 for path in code)]


def _cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
