"""Measures models as a saved record's cases were measured, except where something else was asked for."""

import statistics
from dataclasses import replace
from pathlib import Path

from fairlap.benchmark.measuring import measure_and_save
from fairlap.comparing.sides import SavedRun
from fairlap.formats.companions import find_companion
from fairlap.measure.inputs.feed import Lender
from fairlap.measure.inputs.pairing import shared_generators
from fairlap.spec.keywords import KEYWORDS, Progress
from fairlap.spec.options import OPTIONS, Spec

_OPTION_OF = {OPTIONS[name].setting or OPTIONS[name].singular or name: name for name in KEYWORDS["compare"]}
_OF_ONE_RUNTIME = ("accelerators", "keep_state", "load_mode")  # These may mean nothing to another runtime.


def measure_like(saved: list[SavedRun], spec: Spec, progress: Progress) -> list[list[SavedRun]]:
    """Returns the runs of each of the Spec's models, which are saved as a record of `run`."""
    spec, lender = _with_settings_of(saved, spec), None
    if (
        spec.data is None
        and len({(str(run.case.method and run.case.method.name), str(run.case.inputs)) for run in saved}) == 1
    ):
        spec, lender = _with_inputs_of(saved[0], spec)
    threads = spec.threads or tuple(sorted({run.case.threads for run in saved if run.case.threads}))
    if spec.data is not None and spec.metric is None:  # Naming a score is what makes `run` take it.
        spec = replace(spec, metric=next((run.case.quality.score for run in saved if run.case.quality), None))
    spec = replace(spec, command="run", threads=threads, gate=None, max_kl=None, margin=Spec.margin)
    record, _ = measure_and_save(spec, progress, lender)
    runs = [SavedRun(record, case) for case in record.header.cases]
    each = len(runs) // len(spec.models) // max(1, len(spec.rate))  # Each rate runs all the models before the next.
    count = len(spec.models)
    return [[run for index, run in enumerate(runs) if index // each % count == place] for place in range(count)]


def _with_settings_of(saved: list[SavedRun], spec: Spec) -> Spec:
    """Takes on each setting that the saved runs share. One that has no option leaves a gate undecided."""
    plans = [run.record.header.plan for run in saved if run.record.header.plan]
    if len(plans) < len(saved):  # Another tool's settings only look like fairlap's.
        return spec
    shared = set.intersection(*(set(run.case.settings.items()) for run in saved))
    found: dict[str, object] = {_OPTION_OF[name]: value for name, value in shared if name in _OPTION_OF}
    if not all(_same_kind(run, spec) for run in saved):
        found = {name: value for name, value in found.items() if name not in _OF_ONE_RUNTIME}
    if all("rate" in run.case.settings for run in saved):  # The runs of a sweep share none.
        found["rate"] = [run.case.settings["rate"] for run in saved]
    if found.get("sustain"):
        found["time"] = statistics.median(plan.duration for plan in plans) / 1e9
    return spec.with_options({name: value for name, value in found.items() if name not in spec.given()})


def _with_inputs_of(saved: SavedRun, spec: Spec) -> tuple[Spec, Lender | None]:
    """Returns the Spec and, for models of another kind, the method whose inputs they are to take."""
    case, plan = saved.case, saved.record.header.plan
    if not case.method or not case.inputs or not plan:
        return spec, None
    spec = replace(spec, seed=plan.seed if spec.seed is None else spec.seed)
    sources = [each.source for each in case.inputs.timed]
    # A record holds no input values, so only generators can be used again.
    generated = all(file.role != "input" for file in case.files)
    if not _same_kind(saved, spec):
        return spec, (Lender(case.method, sources) if generated and not spec.inputs else None)
    # Defaults are each model's own, unless its example inputs would take their place.
    examples = any(find_companion(model, "inputs") for model in spec.models)
    chosen = generated and (examples or sources != shared_generators(case.method, ()))
    inputs = spec.inputs or (tuple(sources) if chosen else ())
    return replace(spec, method=spec.method or case.method.name, inputs=inputs), None


def _same_kind(saved: SavedRun, spec: Spec) -> bool:
    kinds = {Path(file.path).suffix for file in saved.case.files if file.role == "model"}
    return kinds == {model.suffix for model in spec.models}
