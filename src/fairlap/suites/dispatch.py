"""Shares tasks out: each bench has a thread, which takes the next task that it can run."""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from queue import Empty, SimpleQueue

from fairlap.errors import MeasureError
from fairlap.measure.rounds import WAITING
from fairlap.record import store
from fairlap.spec.keywords import Progress
from fairlap.suites.benches import Bench, Lab
from fairlap.suites.measuring import DeviceLost, HostLost, Lost, Stopped, failed_record
from fairlap.suites.tasks import Task

MAX_LOSSES = 3  # A task that brings down its device or its host must not bring down them all.
_LOOK_SECONDS = 1.0  # Between looks for benches that have come or gone.

Order = tuple[Task, Path]  # A task, and where its record goes.


def dispatch(orders: Sequence[Order], lab: Lab, progress: Progress, already: int = 0) -> None:
    """Returns when each order has its record. `already` counts those that an earlier run finished."""
    dispatcher, done, total, next_look = _Dispatcher(orders, lab), already, already + len(orders), 0.0
    try:
        progress(f"{done:,} of {total:,} done", done / total)
        while done < total:
            if time.monotonic() >= next_look:
                dispatcher.look()
                next_look = time.monotonic() + _LOOK_SECONDS
            try:
                event = dispatcher.events.get(timeout=_LOOK_SECONDS)
            except Empty:
                continue
            if isinstance(event, BaseException):
                raise event
            if isinstance(event, str):
                progress(event, None)
            else:
                done += 1
                progress(f"{done:,} of {total:,} done: {event.label}", done / total)
    finally:
        dispatcher.stop()


def estimate(tasks: Sequence[Task], benches: Sequence[Bench]) -> float:
    """Returns the seconds that the benches need for the tasks, if each task takes its time and no more."""
    ends = dict.fromkeys(benches, 0.0)
    able = {name: [b for b in benches if name in b.answers_to] for name in {task.device for task in tasks}}
    for task in sorted(tasks, key=lambda task: len(able[task.device])):
        ends[min(able[task.device], key=ends.__getitem__)] += task.seconds
    return max(ends.values(), default=0)


class _Dispatcher:
    def __init__(self, orders: Sequence[Order], lab: Lab) -> None:
        # A finished task, news for the user, or what ends the suite.
        self.events: SimpleQueue[Task | str | BaseException] = SimpleQueue()
        self._lab, self._stopping = lab, threading.Event()
        self._threads: dict[str, list[threading.Thread]] = {}
        self._locked_out: set[str] = set()
        self._changed = threading.Condition()  # Guards all that follows.
        self._queues: dict[str, deque[Order]] = {}
        for order in orders:
            self._queues.setdefault(order[0].device, deque()).append(order)
        self._serving: Counter[str] = Counter()
        self._last_served = dict.fromkeys(self._queues, time.monotonic())
        self._causes: dict[str, str] = {}
        self._brought_down: dict[Path, set[str]] = {}
        self._given_up: list[Order] = []

    def look(self) -> None:
        """Puts new benches to work, and gives up on tasks that none is left for."""
        with self._changed:
            given_up, self._given_up = self._given_up, []
        benches = self._lab.benches()  # Raises if the whole lab has gone, which is no task's fault.
        advice = "Try it alone, with `fairlap run`."
        for order in given_up:
            self._fail(order, f"{MAX_LOSSES} devices or workers were lost while they had it. {advice}")
        with self._changed:
            for bench in benches:
                if bench.id not in self._threads and self._queues.keys() & bench.answers_to:
                    self._serving.update(bench.answers_to)
                    self._threads[bench.id] = []
                    for ahead in {False, bench.queues}:
                        self._threads[bench.id].append(
                            threading.Thread(target=self._serve, args=[bench, ahead], daemon=True)
                        )
                        self._threads[bench.id][-1].start()
            for name, queue in self._queues.items():
                if self._serving[name]:
                    self._last_served[name] = time.monotonic()
                elif time.monotonic() - self._last_served[name] >= self._lab.patience:
                    while queue:
                        self._fail(queue.popleft(), f"No device is left for it. {self._causes.get(name, '')}".strip())

    def stop(self) -> None:
        """Waits for each thread to end its runners. One that waits for a device's lock has none."""
        self._stopping.set()
        with self._changed:
            self._changed.notify_all()
        for name, threads in self._threads.items():
            for thread in threads:
                while thread.is_alive() and name not in self._locked_out:
                    thread.join(0.1)

    def _serve(self, bench: Bench, ahead: bool) -> None:
        def note(doing: str, done: float | None) -> None:
            if doing.startswith(WAITING):
                self._locked_out.add(bench.id)
                self.events.put(f"{bench.name}: {doing}")
            else:
                self._locked_out.discard(bench.id)

        try:
            while order := self._take(bench, ahead):
                try:
                    self._lab.measure(bench, *order, self._stopping.is_set, note)
                except Lost as loss:
                    return self._retire(bench, ahead, order, loss)
                self.events.put(order[0])
        except Stopped:
            pass
        except BaseException as error:  # A full disk, say.
            self.events.put(error)

    def _take(self, bench: Bench, ahead: bool) -> Order | None:
        """Returns the order that the fewest other benches could run, or None once the suite is ending.

        A thread that works `ahead` leaves the last orders to idle benches.
        """
        with self._changed:
            while not self._stopping.is_set():
                waiting = {name: len(self._queues.get(name, ())) for name in bench.answers_to}
                if names := [name for name, count in waiting.items() if count > ahead * self._serving[name]]:
                    return self._queues[min(names, key=self._serving.__getitem__)].popleft()
                self._changed.wait()
        return None

    def _retire(self, bench: Bench, ahead: bool, order: Order, loss: Lost) -> None:
        (task, path), cause = order, str(loss)
        with self._changed:
            if not ahead:
                self.events.put(f"Lost {bench.name}: {cause}")
                self._serving.subtract(bench.answers_to)
            self._causes |= dict.fromkeys(bench.answers_to, cause)
            lost = self._brought_down.setdefault(path, set())
            if isinstance(loss, HostLost | DeviceLost):
                lost.add(bench.host if isinstance(loss, HostLost) else bench.id)
            if len(lost) >= MAX_LOSSES:
                self._given_up.append(order)
            else:
                self._queues[task.device].append(order)
                self._changed.notify_all()

    def _fail(self, order: Order, message: str) -> None:
        store.save(failed_record(order[0], MeasureError(message)), order[1])
        self.events.put(order[0])
