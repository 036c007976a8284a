"""The function behind `fairlap tune`."""

import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Unpack

from msgspec.structs import asdict

from fairlap.catalog.index import CATALOG
from fairlap.devices import OpenDevice, open_device
from fairlap.errors import InputError
from fairlap.exporting.command import job_for
from fairlap.exporting.job import SUFFIXES, Format
from fairlap.quality.agreement import AGREEMENTS, Agreement
from fairlap.quality.measuring import read_metric
from fairlap.record.files import describe_file
from fairlap.record.saving import new_record
from fairlap.reports import warning
from fairlap.runtimes import choose_method, runtime_for
from fairlap.samples.functions import file_of_function
from fairlap.samples.labels import MisfitLabels
from fairlap.samples.reader import SampleStream, open_samples
from fairlap.spec import values
from fairlap.spec.keywords import Progress, TuneOptions, silent
from fairlap.spec.options import Spec, with_keywords
from fairlap.spec.values import StrPath, as_list
from fairlap.tuning.confirming import confirm
from fairlap.tuning.document import TuneResult
from fairlap.tuning.explaining import list_candidates, list_kept_layers
from fairlap.tuning.publishing import check_folder, publish_winner, write_calibration
from fairlap.tuning.report import SampleCounts, Winner
from fairlap.tuning.request import GOALS, Request
from fairlap.tuning.search import Search
from fairlap.tuning.splitting import DEFAULT_LIMIT, check_count, split_samples
from fairlap.tuning.trials import Bench
from fairlap.tuning.workshop import PLAIN, Workshop, hash_of
from fairlap.verdicts.budgets import read_budget

DEFAULT_SECONDS, DEFAULT_DROP = 600, 0.01


@with_keywords("tune")
def tune(
    source: StrPath,
    folder: StrPath,
    *,
    minimize: Literal["latency", "memory", "size"] = "latency",
    budgets: Mapping[str, str] | None = None,
    to: Format | Sequence[Format] = (),
    tokens: int | None = None,
    example: StrPath | None = None,
    name: str | None = None,
    progress: Progress = silent,
    notify: Callable[[str], None] = lambda text: None,
    **options: Unpack[TuneOptions],
) -> TuneResult:
    """Returns the best variant of a PyTorch model that loses at most `max_drop`, and writes it into the folder."""
    began, spec = time.monotonic(), Spec.of("tune", [], options)
    if spec.data is None:
        raise InputError("`tune` needs real samples to tell what a variant loses. Give them with --data.")
    read_metric(spec.metric)
    # A function has prepared the calibration samples by the time that an export gets them.
    saved = spec.preprocess if isinstance(spec.preprocess, str) and not file_of_function(spec.preprocess) else None
    exporting = {"tokens": tokens, "example": example and str(example), "preprocess": saved}
    request = Request(
        source=str(source),
        folder=Path(folder),
        name=name or f"{job_for(str(source)).stem}-tuned",
        spec=replace(spec, command="eval", data=_repeatable(spec.data, spec.limit), time=None),
        max_drop=DEFAULT_DROP if spec.max_drop is None else spec.max_drop,
        goal=CATALOG[GOALS[values.choice(*GOALS)("minimize", minimize)]],
        budgets={metric: read_budget(metric, limit) for metric, limit in (budgets or {}).items()},
        formats=tuple(dict.fromkeys(values.choice(*SUFFIXES)("to", each) for each in as_list(to))) or tuple(SUFFIXES),
        seconds=spec.time or DEFAULT_SECONDS,
        exporting={key: value for key, value in exporting.items() if value is not None},
    )
    check_folder(request)
    record = new_record("tune", spec.save)
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch, open_device(spec.device) as device:
        check_count(request.spec, Path(tempfile.mkdtemp(dir=scratch)))
        workshop = Workshop(request, notify)
        workshop.tidy()
        progress("Exporting the float model", None)
        workshop.open(lambda: progress("Exporting the float model", None))
        search, calibrated = _begin(request, workshop, device, Path(scratch), began, progress)
        exhausted = search.run()
        confirmed = confirm(search, record)
        files, command = publish_winner(request, workshop, confirmed.winner)
        candidates = list_candidates(search, confirmed, exhausted)
    if exhausted:
        search.forget()
    else:
        search.warnings.append(warning("time-spent", f"{request.seconds:g} s were not enough to try every one."))
    report, split = confirmed.report, search.journal.split
    case = next(case for case in report.cases if case.label == confirmed.winner.label)
    winner = Winner(
        label=case.label, path=str(files[0]), threads=case.threads, qualified=confirmed.qualified,
        proven=confirmed.proven, variant=confirmed.winner, kept_in_float=list_kept_layers(search, confirmed),
        files=list(map(str, files)), command=command,
    )  # fmt: skip
    assert case.quality
    return TuneResult(
        **asdict(report) | {"warnings": report.warnings + search.warnings, "ranking": None},
        winner=winner,
        minimized=request.goal.name,
        score=search.journal.score,
        max_drop=request.max_drop,
        samples=SampleCounts(calibration=calibrated, search=len(split.search), confirmation=case.quality.samples),
        candidates=candidates,
        duration=round((time.monotonic() - began) * 1e9),
    )


def _repeatable(data: Any, limit: int | None) -> object:
    """A generator can be gone through only once, and a loader shuffles, but each sample must keep its place."""
    if isinstance(data, Iterable) and not hasattr(data, "__getitem__"):
        return list(islice(data, limit or DEFAULT_LIMIT))
    return data


def _begin(
    request: Request, workshop: Workshop, device: OpenDevice, scratch: Path, began: float, progress: Progress
) -> tuple[Search, int]:
    """Returns the search once its samples are split and the float model is measured, and how many calibrate."""
    spec = replace(request.spec, models=(workshop.model(PLAIN),))
    metric = read_metric(spec.metric)
    stream = _open(replace(spec, limit=None), scratch, any_labels=metric in AGREEMENTS)
    stream.keep(spec.limit or DEFAULT_LIMIT)
    split, spec = split_samples(stream, spec), replace(spec, limit=None)
    workshop.calibration = scratch / "calibration.safetensors"
    calibrated = write_calibration(_open(replace(spec, rows=split.calibration), scratch, True), workshop.calibration)
    asked = request.goal.name, request.max_drop, request.budgets, request.formats, spec.threads, spec.label
    functions = list(map(_identity, (spec.metric, spec.preprocess)))
    folder = workshop.cache / hash_of(
        workshop.fingerprint, stream.describe().sha256, device.describe(), asked, functions
    )
    if metric in AGREEMENTS or not (metric or stream.label_kind):
        spec = replace(spec, metric=Agreement(folder / "outputs", str(metric or "agreement")))
    search = Search(request, workshop, Bench(request, device, spec), folder, began, progress)
    search.begin(split)
    return search, calibrated


def _open(spec: Spec, scratch: Path, any_labels: bool) -> SampleStream:
    [model] = spec.models
    try:
        method = choose_method(model, runtime_for(model).describe(model), None)
        return open_samples(spec, model, method, scratch, any_labels=any_labels)
    except InputError as error:
        advice = " To go by the float model's own answers, give --metric agreement."
        message = str(error).replace(f"{model.parent}/", "")
        raise InputError(message + advice if isinstance(error, MisfitLabels) else message) from error


def _identity(function: object) -> object:
    """Nothing tells whether a function that Python gave is still the same, so its search never resumes."""
    if callable(function):
        return uuid.uuid4().hex
    file = file_of_function(function)
    return (function, describe_file("", file).sha256) if file else function
