"""The steps for any model that is exported as it stands."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from fairlap.errors import InputError
from fairlap.exporting.job import LARGEST, ExportDone, ExportJob, ExportNotice, ExportStep, Send
from fairlap.exporting.rewrites import changes_nothing
from fairlap.formats.companions import companion
from fairlap.runners.export.conversion import Conversion
from fairlap.runners.export.kept import KeptFloat, op_of
from fairlap.runners.export.samples import read_samples, recipe_for, use_example, write_sample
from fairlap.runners.export.slicing import slice_early
from fairlap.runners.export.subject import Sample, SourceModel
from fairlap.samples.preprocessing import Preprocessing
from fairlap.samples.recipes import Recipe

_MANY_SAMPLES = 200  # A transformer takes about a minute over these.


def export(job: ExportJob, subject: SourceModel, send: Send) -> ExportDone:
    """Traces, quantizes and converts the model as the job asks, and returns what was made."""
    if job.quantize == "8da4w":
        raise InputError("8da4w is for Llama-style models from Hugging Face. Use --quantize int8 or int8-dynamic.")
    scheme = None if job.quantize == "none" else job.quantize
    done = ExportDone(name=job.name_for(scheme), quantize=scheme)
    path = Path(job.folder, job.file_for(scheme))
    recipe = recipe_for(job, subject)
    # A function is the user's code, which no later command runs unless it is named again.
    again = f"It was exported with --preprocess {recipe.origin}. Give that again."
    saved = Preprocessing(inputs=recipe.steps.inputs, class_names=recipe.steps.class_names, refused=again)
    companion(path, "preprocessing").write_bytes(msgspec.json.encode(saved if recipe.function else recipe.steps))
    use_example(job, subject, recipe, send)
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
    program = _rewritten(job, subject, program)
    (kept := KeptFloat(job.keep_float)).check(program.graph)
    work = Conversion(job, subject, program, path, scheme, kept, _calibration(job, subject, recipe, done, send), send)
    # Each converter takes seconds to import, and LiteRT's is in an environment of its own.
    if job.to == "onnx":
        from fairlap.runners.export import to_onnx

        to_onnx.write(work)
    elif job.to == "litert":
        from fairlap.runners.export import to_litert

        to_litert.write(work)
    else:
        from fairlap.runners.export import to_executorch

        done.simulated = to_executorch.write(work, [(sample, expected[model]) for model, sample in trials.items()])
    return done


def _rewritten(job: ExportJob, subject: SourceModel, program: Any) -> Any:
    """Returns the program with the rewrites that every format shares. Attention was chosen on loading."""
    ops = set(map(op_of, program.graph.nodes))
    for name, op in (("sdpa", "scaled_dot_product_attention"), ("eager", "softmax")):
        if name in job.rewrites and op not in ops:
            raise changes_nothing(name)
    if "slice-early" not in job.rewrites:
        return program
    if not slice_early(module := program.module(check_guards=False)):
        raise changes_nothing("slice-early")
    return subject.trace(module)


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
            if done.calibration_samples == _MANY_SAMPLES and not job.limit:
                send(ExportNotice(f"Calibration has read {_MANY_SAMPLES} samples. To use fewer, give --limit."))
            yield sample
