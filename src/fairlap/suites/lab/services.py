"""The scheduler, and a host's workers: one Dask worker with one thread for each device."""

import asyncio
import logging
import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from distributed import Scheduler, Worker
from distributed.comm import connect
from distributed.utils import get_ip

from fairlap.errors import InputError, MeasureError
from fairlap.suites.benches import Bench
from fairlap.suites.lab import hosting
from fairlap.suites.lab.network import CONNECT_SECONDS, Endpoint, dask_settings, is_loopback


def run_scheduler(at: Endpoint, say: Callable[[str], None]) -> None:
    """Runs the scheduler until it is interrupted."""

    async def serve() -> None:
        scheduler = Scheduler(host=at.host, port=at.port, **at.server_options())
        try:
            await scheduler
        except (OSError, RuntimeError) as error:
            raise InputError(f"The scheduler can't listen on {at}: {error.__cause__ or error}. Give another.") from None
        async with scheduler:
            say(f"Listening on {scheduler.address}")
            await _interrupted([scheduler])

    with dask_settings(logging.ERROR):
        asyncio.run(serve())


def run_workers(scheduler: Endpoint, benches: Sequence[Bench], host: str, say: Callable[[str], None]) -> None:
    """Runs a worker for each bench, until it is interrupted or the scheduler has gone."""

    async def serve(scratch: str) -> None:
        try:  # Dask's worker would try for ever.
            link = await connect(str(scheduler), CONNECT_SECONDS, **scheduler.security.get_connection_args("worker"))
        except OSError:
            raise scheduler.unreachable() from None
        await link.close()
        # The scheduler calls back, so each listens on the interface that leads there.
        own = scheduler.host if is_loopback(scheduler.host) else get_ip(scheduler.host, scheduler.port)
        process, workers = os.urandom(8).hex(), []
        async with AsyncExitStack() as stack:
            for bench in benches:
                name = f"{bench.name}@{host}"
                # The next task's files would arrive during a measurement of the host itself.
                queues = bench.name != "local"
                offer = replace(bench, name=name, answers_to=(name, *bench.answers_to), host=process, queues=queues)
                worker = Worker(
                    str(scheduler),
                    host=own,
                    nthreads=1,
                    memory_limit=0,
                    local_directory=scratch,
                    resources=dict.fromkeys((hosting.RESOURCE, hosting.VERSIONED, *offer.answers_to), 1),
                    **scheduler.server_options(),
                )
                hosting.OFFERS[worker.id] = offer
                workers.append(await stack.enter_async_context(worker))
                say(f"Offering {', '.join(offer.answers_to)}")
            stack.callback(asyncio.create_task(_keep_pruning()).cancel)
            interrupted = await _interrupted(workers)
            # All at once, so that none takes on the cases that another has just given up.
            await asyncio.gather(*(each.close(executor_wait=each.id not in hosting.LOCKED_OUT) for each in workers))
            if not interrupted:
                raise MeasureError(
                    f"The scheduler at {scheduler} has gone, or has given up on this worker. "
                    "Check that it runs, and start this worker again."
                )

    hosting.prune()
    with dask_settings(logging.CRITICAL), tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
        asyncio.run(serve(scratch))


async def _keep_pruning() -> None:
    while True:
        await asyncio.sleep(hosting.PRUNE_SECONDS)
        await asyncio.to_thread(hosting.prune)


async def _interrupted(servers: Sequence[Any]) -> bool:
    """Waits for a signal or for one of the servers to end, and returns whether it was a signal."""
    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    endings = [asyncio.ensure_future(each) for each in (signalled.wait(), *(s.finished() for s in servers))]
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    return signalled.is_set()
