"""Opens the samples for the plain export, splits them, and settles what they are scored by."""

import uuid
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from fairlap.devices import OpenDevice
from fairlap.errors import InputError
from fairlap.formats.tensors import write_tensors
from fairlap.quality.agreement import AGREEMENTS, Agreement
from fairlap.quality.measuring import read_metric
from fairlap.record.files import describe_file
from fairlap.runtimes import choose_method, runtime_for
from fairlap.samples.functions import file_of_function
from fairlap.samples.labels import MisfitLabels, read_class_list
from fairlap.samples.notes import LEFT_OUT, sample_warnings
from fairlap.samples.objects import ReadOnce
from fairlap.samples.reader import SampleStream, open_samples
from fairlap.samples.sources import class_list_of
from fairlap.spec.options import Spec
from fairlap.tuning.bench import Bench
from fairlap.tuning.language import TextBench, halve_text
from fairlap.tuning.request import Request
from fairlap.tuning.splitting import DEFAULT_LIMIT, Split, split_samples
from fairlap.tuning.workshop import PLAIN, Workshop, hash_of

_CALIBRATION_BYTES = 256 << 20


def prepare(request: Request, workshop: Workshop, device: OpenDevice, scratch: Path) -> tuple[Bench, Split, Path]:
    """Returns the bench, the split, and the folder in which the same search would have left its journal."""
    spec = replace(request.spec, models=(workshop.model(PLAIN),), limit=None)

    def journal(*samples: object) -> Path:
        limits = request.goal.name, request.allowed, request.by_kl, request.budgets, request.formats, request.spec.limit
        scoring = spec.threads, spec.label, _identity(spec.metric), _identity(spec.preprocess)
        return workshop.cache / hash_of(workshop.fingerprint, samples, device.describe(), limits, scoring)

    if workshop.survey.language_model:
        split, halves = halve_text(request.spec, scratch)
        return TextBench(request, device, spec, halves), split, journal(describe_file("", halves[0]).sha256)
    if not isinstance(spec.data, str):
        once = ReadOnce(spec.data, Path(mkdtemp(dir=scratch)), request.spec.limit or DEFAULT_LIMIT)
        spec = replace(spec, data=once)
    metric = read_metric(spec.metric)
    stream = _open(spec, scratch, any_labels=metric in AGREEMENTS)
    stream.keep(request.spec.limit or DEFAULT_LIMIT)
    split = split_samples(stream, request.spec)
    folder = journal(stream.describe().sha256, _class_list(spec.data), split)
    calibration = _open(replace(spec, rows=split.calibration), scratch, any_labels=True)
    usable = _write_calibration(calibration, path := scratch / "calibration.safetensors")
    workshop.calibrate_on(path, len(usable))
    if metric in AGREEMENTS or not (metric or stream.label_kind):
        spec = replace(spec, metric=Agreement(folder / "outputs", str(metric or AGREEMENTS[0])))
    left_out = [each for each in sample_warnings(stream.describe(), PLAIN.label) if each.code == LEFT_OUT]
    return Bench(request, device, spec, left_out=left_out), split.led_by(usable), folder


def _open(spec: Spec, scratch: Path, any_labels: bool) -> SampleStream:
    [model] = spec.models
    try:
        method = choose_method(model, runtime_for(model).describe(model), None)
        return open_samples(spec, model, method, scratch, any_labels=any_labels)
    except InputError as error:
        advice = " To go by the float model's own answers, give --metric agreement."
        message = str(error).replace(f"{model.parent}/", "")
        raise InputError(message + advice if isinstance(error, MisfitLabels) else message) from error


def _write_calibration(stream: SampleStream, path: Path) -> tuple[int, ...]:
    """Writes the samples as the model takes them, so that every converter gets the same. Returns their places."""
    samples = ((int(row), inputs) for batch in stream for row, *inputs in zip(batch.rows, *batch.inputs, strict=True))
    row, first = next(samples)
    most = max(2, _CALIBRATION_BYTES // max(1, sum(each.nbytes for each in first)))
    alike = (sample for sample in samples if [each.shape for each in sample[1]] == [each.shape for each in first])
    rows, chosen = zip((row, first), *islice(alike, most - 1), strict=True)
    write_tensors(path, {str(index): np.stack(values) for index, values in enumerate(zip(*chosen, strict=True))})
    return rows


def _class_list(data: object) -> object:
    """It decides which class each label stands for, and is no part of the samples' hash."""
    return read_class_list(class_list_of(data)) if isinstance(data, str) else None


def _identity(function: object) -> object:
    """Nothing tells whether a function that Python gave is still the same, so its search never resumes."""
    if callable(function):
        return uuid.uuid4().hex
    file = file_of_function(function)
    return (function, describe_file("", file).sha256) if file else function
