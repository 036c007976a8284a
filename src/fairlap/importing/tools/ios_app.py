"""The file that fairlap's iOS app shares."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from fairlap.catalog.index import CATALOG
from fairlap.devices.apple import IosFacts
from fairlap.importing.tools.log import Log
from fairlap.importing.tools.run import ToolRun
from fairlap.record.observations import Runtime

TITLE = "fairlap's iOS app"
MARKS = ('"fairlapApp"',)


class _Figures(msgspec.Struct, rename="camel"):
    fairlap_app: Literal[1]
    model: str
    executorch: str
    threads: int
    phone: IosFacts
    samples: dict[str, list[float]]


def read(log: Log) -> Iterator[ToolRun]:
    """Yields the runs in the file."""
    for _, found in log.objects("fairlapApp", _Figures):
        phone = found.phone
        runtime = Runtime(name="ExecuTorch", version=found.executorch, runner="iOS app")
        run = ToolRun(runtime, found.model, phone.device(phone.model), found.threads)
        known = [name for name in found.samples if name in CATALOG and CATALOG[name].kind == "metric"]
        for name in known:
            run.add_samples(name, found.samples[name])
        run.note_left_out(found.samples.keys() - known)
        if phone.debug:
            run.settings["build"] = "Debug"  # So that history keeps it apart.
            run.note("debug-build", "The app was built for Debug.")
        if phone.simulator:
            run.settings["simulator"] = True
            run.mark_emulated(phone.device(phone.model))
        if phone.thermal_status:
            run.note("throttled", "The phone was hot enough to hold its CPU back.")
        if phone.low_power:
            run.settings["low_power"] = True
            run.note("throttled", "Low Power Mode held the CPU back.")
        yield run
