"""The summary that `benchmark_model_performance_options` prints, with a line for each configuration that it tried."""

import re
from collections.abc import Iterator

from fairlap.importing.tools.litert_tables import XNNPACK
from fairlap.importing.tools.log import Log
from fairlap.importing.tools.run import ToolRun
from fairlap.record.observations import Runtime

MARKS = ("Different Performance Options", "cpu w/ ")

# The ends of the configurations' names. A line of statistics that follows one is no phase of a single run.
NAME_ENDS = (r"\)", "threads", "gpu-default", "gpu-fp16", "hexagon", "coreml")
_ROW = re.compile(
    r"(?P<name>cpu w/ (?P<threads>-?\d{1,4}) threads(?P<xnnpack> \(xnnpack(?:-fp16)?\))?"
    r"|gpu-default|gpu-fp16|nnapi\((?P<accelerator>.{1,100})\)|dsp w/ hexagon|coreml)"
    r": +(?:failed!|(?P<statistics>count=.{0,300}(?:\n|std=\d+|\(all same\))))"
)
_DELEGATES = {"gpu": "GPU", "nna": "NNAPI", "dsp": "Hexagon", "cor": "CoreML"}


def summary_rows(log: Log) -> Iterator[tuple[ToolRun, str]]:
    """Yields each configuration, with its line of statistics. That is empty where the configuration failed."""
    for row in _ROW.finditer(log.text) if any(mark in log.marks for mark in MARKS) else ():
        name = row["name"]
        run = ToolRun(Runtime(name="litert", runner="benchmark_model"), name=name)
        if row["threads"]:
            run.threads = int(row["threads"]) if int(row["threads"]) > 0 else None
            run.settings["use_xnnpack"] = bool(row["xnnpack"])
        if delegate := XNNPACK if row["xnnpack"] else _DELEGATES.get(name[:3]):
            run.settings["delegate"] = delegate
        if "fp16" in name:
            run.settings["xnnpack_force_fp16" if row["xnnpack"] else "gpu_precision_loss_allowed"] = True
        if row["accelerator"] not in (None, "w/o accel name"):
            run.settings["nnapi_accelerator_name"] = row["accelerator"]
        if not row["statistics"]:
            run.failure = 'the summary says "failed!"'
        yield run, row["statistics"] or ""
