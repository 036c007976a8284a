"""Suites on 50 simulated devices that only wait: how busy they are kept, and what a case costs.

All else is real: the suite file, the records on disk, the report and, for Dask, a scheduler and two hosts' workers.
Usage: lab.py [process|dask [CASES]], where CASES is the size of the largest suite, up to 10,000.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import fairlap
from fairlap import devices
from fairlap.cli.main import main
from fairlap.platforms import HERE
from fairlap.record.observations import Case, Device, Launch, Runtime
from fairlap.suites import measuring

NAMES = [f"simulated:{number}" for number in range(50)]


def only_wait(spec, device, record, progress):
    time.sleep(spec.time)
    launches = [Launch(round=index, started=0, values={"latency": 1e6 + index}) for index in range(10)]
    record.header.device = device.describe()
    record.header.cases = [Case(label="model", runtime=Runtime(name="Simulated"), launches=launches)]


def connect(address):
    return nullcontext(SimpleNamespace(platform=HERE, describe=lambda: Device(name=f"simulated:{address}")))


@contextmanager
def cluster():
    started = []

    def start(*words, lines=1):
        started.append(subprocess.Popen([sys.executable, __file__, *words], stdout=subprocess.PIPE, text=True))
        return [started[-1].stdout.readline() for _ in range(lines)]

    try:
        address = start("scheduler", "127.0.0.1:0")[0].split()[-1]
        for host, names in enumerate((NAMES[:25], NAMES[25:])):
            start("worker", address, f"--name={host}", *(f"--device={name}" for name in names), lines=len(names))
        yield address
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait()


def seconds_for(cases: int, each: float, scheduler: str | None) -> float:
    Path("suite.toml").write_text(
        f"models = {[f'{number}.pte' for number in range(cases // 100)]}\nthreads = {list(range(1, 101))}\n"
        f"devices = 'simulated'\ntime = {each}\nbudgets.latency = '2 ms'"
    )
    began = time.perf_counter()
    result = fairlap.suite("suite.toml", scheduler=scheduler)
    elapsed = time.perf_counter() - began
    assert result.exit_code == 0 and len(result.outcomes) == cases
    return elapsed


def benchmark(where: str, most: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["FAIRLAP_CACHE"] = scratch
        for number in range(100):
            Path(f"{number}.pte").write_text(str(number))
        with cluster() if where == "dask" else nullcontext() as scheduler:
            seconds_for(100, 1e-6, scheduler)  # Imports.
            busy = 1000 / len(NAMES) / seconds_for(1000, 1, scheduler)
            print(f"{where}: 1,000 cases of 1 s keep the devices {busy:.1%} busy (target: 90%)", flush=True)
            costs = {cases: seconds_for(cases, 1e-6, scheduler) / cases for cases in (100, most)}
            each = ", ".join(f"{cost * 1e3:.2f} ms of {cases:,}" for cases, cost in costs.items())
            print(f"{where}: a case costs {each}: {costs[most] / costs[100]:.2f} times (target: flat)", flush=True)


devices.KINDS.clear()  # Nothing real is touched.
devices.KINDS["simulated"] = devices.DeviceKind("simulated:N", connect, lambda: NAMES)
measuring.measure = only_wait
if sys.argv[1:2] in (["scheduler"], ["worker"]):
    main()
for where in sys.argv[1:2] or ("process", "dask"):
    benchmark(where, int(sys.argv[2]) if sys.argv[2:] else 10_000)
