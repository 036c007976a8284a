"""A Dask cluster as a lab. Only tasks and pieces of files go out, and only the bytes of records come back."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from distributed import Client

from fairlap.errors import InputError, MeasureError
from fairlap.lab import hosting
from fairlap.lab.benches import Bench, devices_for
from fairlap.lab.measuring import HostLost, Lost, Stopped, failed_record
from fairlap.lab.network import CONNECT_SECONDS, Endpoint, dask_settings
from fairlap.lab.tasks import Task
from fairlap.measure.rounds import Progress
from fairlap.record import store
from fairlap.record.files import write_atomically
from fairlap.version import VERSION

PIECE_BYTES = 4 << 20  # The most of a file that the scheduler holds for one host.
_ANSWER_SECONDS = 120


@contextmanager
def connect(scheduler: Endpoint) -> Iterator["Cluster"]:
    with dask_settings(logging.CRITICAL):
        try:
            client = Client(str(scheduler), security=scheduler.security, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError:
            raise scheduler.unreachable() from None
        try:
            yield Cluster(client, scheduler)
        finally:
            client.close()


class Cluster:
    patience = 60.0

    def __init__(self, client: Client, scheduler: Endpoint) -> None:
        self._client, self._scheduler = client, scheduler
        self._known: dict[str, Bench | None] = {}  # By address. None if it isn't ours.
        self._copying: dict[str, threading.Lock] = {}  # By host.
        self._copied: set[tuple[str, str]] = set()
        self._first = self.benches()

    def benches(self) -> list[Bench]:
        try:
            addresses = self._client.nthreads()
            known = {address: self._known[address] for address in addresses if address in self._known}
            if new := addresses.keys() - known.keys():
                workers = self._client.scheduler_info(n_workers=-1)["workers"]
                ours = [address for address in new if _is_ours(workers.get(address, {}).get("resources", {}))]
                known |= dict.fromkeys(new - set(ours))
                offers = self._client.run(hosting.offer, workers=ours, on_error="ignore") if ours else {}
                known |= {address: replace(offer, id=address) for address, offer in offers.items()}
        except (OSError, AttributeError):  # Dask's client drops its link to a scheduler that has gone.
            raise self._gone() from None
        self._known = known
        return [bench for bench in known.values() if bench]

    def devices_for(self, asked: str) -> list[str]:
        return devices_for(asked, self._first)

    def measure(self, bench: Bench, task: Task, path: Path, stopping: Callable[[], bool], progress: Progress) -> None:
        def check() -> None:
            if stopping():
                raise Stopped
            if not self._known.get(bench.id):
                raise HostLost("Its worker stopped answering.")

        try:
            self._copy(bench, task, check)
        except MeasureError as error:
            store.save(failed_record(task, error), path)
            return
        answer = self._run(bench, task, check)
        if isinstance(answer, str):
            raise Lost(answer)
        with write_atomically(path) as stream:
            stream.write(answer)

    def _run(self, bench: Bench, task: Task, check: Callable[[], None]) -> bytes | str:
        """Tied to one worker, so that Dask never runs it again where its files aren't."""
        with self._losing():
            key = f"measure-{os.urandom(16).hex()}"
            future = self._client.submit(hosting.run, task, key=key, workers=[bench.id], resources={task.device: 1})
            finished = threading.Event()
            future.add_done_callback(lambda _: finished.set())
            try:
                while not finished.wait(0.5):
                    check()
                while True:  # The worker can be lost between finishing and handing over.
                    try:
                        answer: bytes | str = future.result(timeout=2)
                        return answer
                    except TimeoutError:
                        check()
            finally:
                future.release()

    def _copy(self, bench: Bench, task: Task, check: Callable[[], None]) -> None:
        host = bench.host

        def unsent() -> dict[str, str]:
            return {sha256: path for path, sha256 in task.files.items() if (host, sha256) not in self._copied}

        if not unsent():
            return
        with self._copying.setdefault(host, threading.Lock()):
            paths = unsent()  # The host's other benches may have wanted the same ones.
            for sha256 in self._call(bench, hosting.lacks, list(paths)) if paths else []:
                transfer = os.urandom(16).hex()
                for piece in chain(_pieces(paths[sha256], task.names[paths[sha256]]), [b""]):
                    check()
                    if not self._call(bench, hosting.receive, sha256, transfer, piece):
                        raise MeasureError(f"{task.names[paths[sha256]]} changed while the suite ran. Run it again.")
            self._copied |= {(host, sha256) for sha256 in paths}

    def _call(self, bench: Bench, function: Callable[..., Any], *arguments: object) -> Any:
        with self._losing():
            answers = self._client.run(function, *arguments, workers=[bench.id], callback_timeout=_ANSWER_SECONDS)
            return answers[bench.id]

    @contextmanager
    def _losing(self) -> Iterator[None]:
        """A task's own faults come back in its record, so any exception is the worker's or the network's."""
        try:
            yield
        except Lost:
            raise
        except Exception as error:
            raise HostLost(f"Its worker failed ({type(error).__name__}: {error}).") from None

    def _gone(self) -> MeasureError:
        return MeasureError(f"The scheduler at {self._scheduler} has gone. Start it again, and the suite will resume.")


def _is_ours(resources: dict[str, float]) -> bool:
    """Asks the worker nothing, since another version's answer may not even be readable."""
    if hosting.RESOURCE in resources and hosting.VERSIONED not in resources:
        name = next((name for name in resources if "@" in name), "A worker")
        raise InputError(f"{name} has another version of fairlap than this {VERSION}. Install one version on all.")
    return hosting.RESOURCE in resources


def _pieces(path: str, name: str) -> Iterator[bytes]:
    try:
        with Path(path).open("rb") as stream:
            while piece := stream.read(PIECE_BYTES):
                yield piece
    except OSError as error:
        raise MeasureError(f"{name} can no longer be read: {error.strerror}. Run the suite again.") from None
