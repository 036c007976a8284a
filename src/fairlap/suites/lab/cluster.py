"""A Dask cluster as a lab. Only tasks and pieces of files go out, and only the bytes of records come back."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from distributed import Client

from fairlap.errors import InputError, MeasureError
from fairlap.record import store
from fairlap.record.files import write_atomically
from fairlap.spec.keywords import Progress
from fairlap.suites.benches import Bench, devices_for
from fairlap.suites.lab import hosting
from fairlap.suites.lab.network import CONNECT_SECONDS, Endpoint, dask_settings
from fairlap.suites.measuring import HostLost, Lost, Stopped, failed_record
from fairlap.suites.tasks import Task
from fairlap.version import VERSION

PIECE_BYTES = 4 << 20  # The most of a file that the scheduler holds for one host.
_SENDINGS = 3  # How often a task's files are sent to a host that loses them.


@contextmanager
def connect(scheduler: Endpoint) -> Iterator["Cluster"]:
    """Yields the lab of a scheduler, and closes the connection when the block ends."""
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
    """The `Lab` whose benches are a scheduler's workers."""

    patience = 60.0

    def __init__(self, client: Client, scheduler: Endpoint) -> None:
        self._client, self._scheduler = client, scheduler
        self._known: dict[str, Bench | None] = {}  # By address. None if it isn't ours.
        self._copying: dict[str, threading.Lock] = {}  # By host.
        self._other_versions: list[str] = []
        self._copied: set[tuple[str, str]] = set()
        self._cut_off = False
        self._first = self.benches()
        if self._other_versions:  # One that joins later is left out, and costs the suite nothing.
            name = self._other_versions[0]
            raise InputError(f"{name} has another version of fairlap than this {VERSION}. Install one version on all.")

    def benches(self) -> list[Bench]:
        if self._cut_off:
            raise self._gone()
        try:
            addresses = self._client.nthreads()
            known = {address: self._known[address] for address in addresses if address in self._known}
            if new := addresses.keys() - known.keys():
                workers = self._client.scheduler_info(n_workers=-1)["workers"]
                ours = [address for address in new if self._is_ours(workers.get(address, {}).get("resources", {}))]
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

        if not self._known.get(bench.id):  # It went while it was idle, so the task is not to blame.
            raise Lost("Its worker stopped answering.")
        for _ in range(_SENDINGS):
            try:
                self._copy(bench, task, check)
            except MeasureError as error:
                return store.save(failed_record(task, error), path)
            answer = self._run(bench, task, check)
            if isinstance(answer, Lost):
                raise answer
            if isinstance(answer, bytes):
                with write_atomically(path) as stream:
                    stream.write(answer)
                return None
            self._copied -= {(bench.host, sha256) for sha256 in answer}
        raise Lost("Files in its worker's cache keep changing or going. Check that host's disk.")

    def _run(self, bench: Bench, task: Task, check: Callable[[], None]) -> bytes | Lost | list[str]:
        """The task is tied to one worker, so that Dask never runs it again where its files aren't."""
        with self._errors_as_losses():
            key = f"measure-{os.urandom(16).hex()}"
            future = self._client.submit(hosting.run, task, key=key, workers=[bench.id], resources={task.device: 1})
            try:
                answer: bytes | Lost | list[str] = self._wait(self._client.gather(future, asynchronous=True), check)
                return answer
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
            for sha256 in self._call(bench, check, hosting.lacks, list(paths)) if paths else []:
                self._send(bench, check, sha256, paths[sha256], task.names[paths[sha256]])
            self._copied |= {(host, sha256) for sha256 in paths}

    def _send(self, bench: Bench, check: Callable[[], None], sha256: str, path: str, name: str) -> None:
        transfer = os.urandom(16).hex()
        try:
            for piece in chain(_pieces(path, name), [b""]):
                check()
                if not self._call(bench, check, hosting.receive, sha256, transfer, piece):
                    raise MeasureError(f"{name} changed while the suite ran. Run it again.")
        except BaseException:
            with suppress(Exception):  # The worker then removes it later.
                self._client.run(hosting.abandon, transfer, workers=[bench.id], callback_timeout=2)
            raise

    def _call(self, bench: Bench, check: Callable[[], None], function: Callable[..., Any], *arguments: object) -> Any:
        with self._errors_as_losses():
            call = self._client.run(function, *arguments, workers=[bench.id], asynchronous=True)
            return self._wait(call, check)[bench.id]

    def _wait(self, call: Coroutine[Any, Any, Any], check: Callable[[], None]) -> Any:
        """Returns the call's answer, however long it takes, unless the suite or the worker ends first."""
        answer = asyncio.run_coroutine_threadsafe(call, self._client.loop.asyncio_loop)
        while not wait([answer], 0.5).done:
            check()  # The call isn't cancelled: Dask fetches several results in one, and would cancel them all.
        return answer.result()

    @contextmanager
    def _errors_as_losses(self) -> Iterator[None]:
        """A task's own faults come back in its record, so any exception is the worker's or the network's."""
        try:
            yield
        except Lost:
            raise
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                self._cut_off = True  # Even if Dask connects again, each busy device would be out of the suite.
                raise Lost("The scheduler stopped answering.") from None
            raise HostLost(f"Its worker failed ({type(error).__name__}: {error}).") from None

    def _gone(self) -> MeasureError:
        return MeasureError(
            f"The scheduler at {self._scheduler} has gone. Check that it runs, and run the suite again to resume."
        )

    def _is_ours(self, resources: dict[str, float]) -> bool:
        """Asks the worker nothing, since another version's answer may not even be readable."""
        if hosting.RESOURCE in resources and hosting.VERSIONED not in resources:
            self._other_versions.append(next((name for name in resources if "@" in name), "A worker"))
        return hosting.VERSIONED in resources


def _pieces(path: str, name: str) -> Iterator[bytes]:
    try:
        with Path(path).open("rb") as stream:
            while piece := stream.read(PIECE_BYTES):
                yield piece
    except OSError as error:
        raise MeasureError(f"{name} can no longer be read: {error.strerror}. Run the suite again.") from None
