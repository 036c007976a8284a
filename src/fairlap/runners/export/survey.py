"""What `tune` asks about a model without converting it. Each answer is one file in the job's folder."""

import hashlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import torch

from fairlap.errors import InputError
from fairlap.exporting.job import SUFFIXES, ExportDone, ExportJob, ExportStep, Send
from fairlap.exporting.rewrites import offered
from fairlap.runners.export.samples import read_samples, recipe_for, to_array, use_example
from fairlap.runners.export.sensitivity import study
from fairlap.runners.export.slicing import slice_early
from fairlap.runners.export.source import language_model_config, load_source
from fairlap.runners.export.subject import SourceModel
from fairlap.tuning.study import ANSWER_FILE, Study, Survey

_STUDIED_SAMPLES = 24


def answer(job: ExportJob, send: Send) -> ExportDone:
    """Writes the answer to the job's task."""
    Path(job.folder, ANSWER_FILE).write_bytes(msgspec.json.encode(_find(job, send)))
    return ExportDone(name=job.stem, quantize=None)


def _find(job: ExportJob, send: Send) -> Survey | Study:
    if config := language_model_config(job):
        from fairlap.runners.export import hub

        text = config.to_json_string() + str(sorted(hub.load_tokenizer(job.source, config).get_vocab().items()))
        weights = hub.load_model(job.source, config, send).state_dict().values()
        return Survey(_hash(text.encode(), weights), language_model=True)
    subject = load_source(job, send)
    if subject.feeder and not job.part:
        raise InputError(f"{job.source} is an encoder-decoder. Tune one part at a time, as in {job.source}:encoder.")
    recipe = recipe_for(job, subject)
    use_example(job, subject, recipe, send)
    send(ExportStep("Tracing"))
    if job.task == "survey":
        return _survey(job, subject, msgspec.json.encode(recipe.steps))
    samples = read_samples(Path(job.calibration[0]), job, subject, recipe, send)
    torch.set_num_threads(job.study_threads)  # Its many small steps would each wait for a CPU that an export has.
    return study(subject, list(islice(samples, _STUDIED_SAMPLES)))


def _survey(job: ExportJob, subject: SourceModel, preprocessing: bytes) -> Survey:
    program = subject.trace(subject.module)
    module = program.module(check_guards=False)
    tensors = [*subject.example, *program.state_dict.values(), *program.constants.values()]
    # The branches of a condition, and what stands in an autocast block, are graphs of their own.
    code = "".join(each.code for each in module.modules() if isinstance(each, torch.fx.GraphModule))
    fingerprint = _hash(preprocessing + f"{code}{sorted(subject.bounds.items())}".encode(), tensors)
    attends = "scaled_dot_product" in module.code
    slices = slice_early(module)
    rewrites = {
        str(to): sorted(name for name in offered(to, job.kind) if (slices if name == "slice-early" else attends))
        for to in SUFFIXES
    }
    return Survey(fingerprint, rewrites)


def _hash(text: bytes, tensors: Iterable[Any]) -> str:
    digest = hashlib.sha256(text)
    for tensor in filter(torch.is_tensor, tensors):
        digest.update(f"{tensor.dtype}{tensor.shape}{tensor.stride()}".encode())
        digest.update(to_array(tensor).tobytes())
    return digest.hexdigest()
