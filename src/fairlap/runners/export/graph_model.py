"""The steps for any model that is exported as it stands."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from fairlap.errors import InputError
from fairlap.exporting.job import LARGEST, ExportDone, ExportJob, ExportStep, Send
from fairlap.formats.companions import companion
from fairlap.layers.stored import Layers
from fairlap.record.files import describe_file
from fairlap.runners.export.layers import compare_layers, sqnr_db
from fairlap.runners.export.lower import lower
from fairlap.runners.export.quantize import quantize
from fairlap.runners.export.samples import read_samples, recipe_for, write_sample
from fairlap.runners.export.subject import Sample, SourceModel
from fairlap.samples.preprocessing import Preprocessing
from fairlap.samples.recipes import Recipe


def export(job: ExportJob, subject: SourceModel, send: Send) -> ExportDone:
    """Traces, quantizes and lowers the model as the job asks, and returns what was made."""
    if job.quantize == "8da4w":
        raise InputError("8da4w is for Llama-style models from Hugging Face. Use --quantize int8 or int8-dynamic.")
    scheme = None if job.quantize == "none" else job.quantize
    done = ExportDone(name=job.name_for(scheme), quantize=scheme)
    path = Path(job.folder, f"{done.name}.pte")
    recipe = recipe_for(job, subject)
    # A function is the user's code, which no later command runs unless it is named again.
    again = f"It was exported with --preprocess {recipe.origin}. Give that again."
    saved = Preprocessing(inputs=recipe.steps.inputs, class_names=recipe.steps.class_names, refused=again)
    companion(path, "preprocessing").write_bytes(msgspec.json.encode(saved if recipe.function else recipe.steps))
    if job.example:
        first = next(read_samples(Path(job.example), job, subject, recipe, send, any_shape=True))
        subject.args, subject.kwargs = subject.arguments(first)
    saved_axes = set(subject.bounds)
    subject.make_dynamic(job.dynamic)
    if job.kind == "archive" and set(subject.bounds) != saved_axes:
        raise InputError(
            f"{job.source} was saved with that axis fixed, and --dynamic can only set the bound of one that wasn't. "
            "Save it again with dynamic_shapes, or export file.py:function."
        )

    send(ExportStep("Running the model in PyTorch"))
    trials = {path: subject.example}
    if subject.bounds:
        trials[path.parent / LARGEST / path.name] = subject.largest()
    expected = {model: _write_example(subject, sample, model) for model, sample in trials.items()}
    send(ExportStep("Tracing"))
    program = subject.trace(subject.module)
    if scheme is None:
        send(ExportStep("Lowering"))
        lower(program, path, delegate=job.delegate)
        return done

    send(ExportStep("Quantizing"))
    original, quantized = quantize(
        subject, program, _calibration(job, subject, recipe, done, send), dynamic=scheme != "int8"
    )
    layers = compare_layers(subject, original, quantized)
    for model, sample in trials.items():
        pairs = zip(expected[model], subject.call(quantized, sample), strict=True)
        done.simulated.append([sqnr_db(*pair) for pair in pairs])
    program = subject.trace(quantized)
    send(ExportStep("Lowering"))
    lower(program, path, delegate=job.delegate)
    sha256 = describe_file("model", path).sha256
    # Indices and flags have no signal-to-noise ratio worth showing.
    ratios = [r if out.is_floating_point() else None for r, out in zip(done.simulated[0], expected[path], strict=True)]
    table = Layers(values="simulation", model_sha256=sha256, layers=layers, output_sqnr_db=ratios)
    companion(path, "layers").write_bytes(msgspec.json.encode(table))
    return done


def _write_example(subject: SourceModel, sample: Sample, model: Path) -> Sample:
    expected = subject.call(subject.module, sample)
    if not expected:
        raise InputError("The model returns no tensor, so there is nothing to compute. Return its results.")
    write_sample(companion(model, "inputs"), sample)
    write_sample(companion(model, "expected"), expected)
    return expected


def _calibration(
    job: ExportJob, subject: SourceModel, recipe: Recipe, done: ExportDone, send: Send
) -> Iterator[Sample]:
    if not job.calibration:
        yield subject.example
    for path in job.calibration:
        for sample in read_samples(Path(path), job, subject, recipe, send):
            done.calibration_samples = (done.calibration_samples or 0) + 1
            yield sample
