"""The `benchmark_results.json` of ExecuTorch's Android benchmark app: a flat list of metrics."""

import re
from collections.abc import Iterator

import msgspec

from fairlap.importing.tools.log import Log
from fairlap.importing.tools.run import MIB, NS_PER, ToolRun
from fairlap.record.observations import Device, Runtime

TITLE = "the JSON of ExecuTorch's Android benchmark"
MARKS = ('"actualValue"',)

_RUNTIME = Runtime(name="executorch", runner="minibench")
_EMULATOR = re.compile(r"sdk_g?phone|Android SDK built for|Cuttlefish")  # As Google's name their model.
_SCALES = NS_PER | {"mb": MIB, "": 1}
_MEANS = {"avg_inference_latency": "latency", "trimmean_inference_latency": "trimmed_latency"}
_VALUES = {
    "model_load_time": "load_time",
    "llm_model_load_time": "load_time",
    "generate_time": "generation_time",
    "token_per_sec": "decode_rate",
    "ram_pss_usage": "model_memory",
}


class _AppModel(msgspec.Struct, frozen=True):
    name: str = ""
    backend: str = ""
    quantization: str = ""


class _AppPhone(msgspec.Struct, frozen=True):
    device: str = ""  # The brand.
    arch: str = ""  # The phone's model, whatever the name says.
    os: str = ""


class _AppResult(msgspec.Struct, rename="camel"):
    metric: str
    actual_value: float
    benchmark_model: _AppModel = _AppModel()
    device_info: _AppPhone = _AppPhone()


def read(log: Log) -> Iterator[ToolRun]:
    """Yields the app's runs. With a tokenizer it runs the model and then generates text, each after its own load."""
    group: list[_AppResult] = []
    for _, entry in log.objects("actualValue", _AppResult):
        if group and not _belongs(entry, group):
            yield _run(group)
            group = []
        group.append(entry)
    if group:
        yield _run(group)


def _belongs(entry: _AppResult, group: list[_AppResult]) -> bool:
    same_subject = entry.benchmark_model == group[0].benchmark_model and entry.device_info == group[0].device_info
    return same_subject and len(group) < 100 and all(entry.metric != other.metric for other in group)


def _run(entries: list[_AppResult]) -> ToolRun:
    model, phone = entries[0].benchmark_model, entries[0].device_info
    # The app splits the file's name at underscores, so the parts mean little and together give it back.
    run = ToolRun(_RUNTIME, name="_".join(filter(None, (model.name, model.backend, model.quantization))))
    if name := f"{phone.device} {phone.arch}".strip():
        system, _, release = phone.os.partition(" ")
        run.device = Device(name=name, model=name, system=system or None, release=release or None, context="app")
        if _EMULATOR.search(name):
            run.mark_emulated(run.device)
    left_out = []
    for entry in entries:
        name, unit = re.findall(r"([^(]*)\(?([^)]*)", entry.metric)[0]
        if name == "load_status":
            if entry.actual_value:
                run.failure = f"the model did not load (error {entry.actual_value:.0f})"
        elif name in _MEANS and unit in NS_PER:
            run.add_mean(_MEANS[name], entry.actual_value * NS_PER[unit])
        elif name in _VALUES and unit in _SCALES:
            run.add_value(_VALUES[name], entry.actual_value * _SCALES[unit])
        else:
            left_out.append(entry.metric)
    if "generation_time" in run.summaries:
        run.name = f"{run.name} generate".strip()
    run.note_left_out(left_out)
    return run
