"""What `tune` asks about a model without converting it. Each answer is one file in the job's folder."""

import hashlib
from itertools import islice
from pathlib import Path

import msgspec
import torch

from fairlap.exporting.job import SUFFIXES, ExportDone, ExportJob, ExportStep, Send
from fairlap.exporting.rewrites import offered
from fairlap.runners.export.samples import read_samples, recipe_for, to_array, use_example
from fairlap.runners.export.sensitivity import study
from fairlap.runners.export.slicing import slice_early
from fairlap.runners.export.source import load_source
from fairlap.runners.export.subject import SourceModel
from fairlap.tuning.study import ANSWER_FILE, Survey

_STUDIED_SAMPLES = 24


def answer(job: ExportJob, send: Send) -> ExportDone:
    """Writes the answer to the job's task."""
    subject = load_source(job, send)
    recipe = recipe_for(job, subject)
    use_example(job, subject, recipe, send)
    send(ExportStep("Tracing"))
    found: msgspec.Struct
    if job.task == "survey":
        found = _survey(job, subject, msgspec.json.encode(recipe.steps))
    else:
        samples = read_samples(Path(job.calibration[0]), job, subject, recipe, send)
        found = study(subject, list(islice(samples, _STUDIED_SAMPLES)))
    Path(job.folder, ANSWER_FILE).write_bytes(msgspec.json.encode(found))
    return ExportDone(name=job.stem, quantize=None)


def _survey(job: ExportJob, subject: SourceModel, preprocessing: bytes) -> Survey:
    program = subject.trace(subject.module)
    module = program.module(check_guards=False)
    digest = hashlib.sha256(preprocessing + module.code.encode())
    for tensor in filter(
        torch.is_tensor, [*subject.example, *program.state_dict.values(), *program.constants.values()]
    ):
        digest.update(f"{tensor.dtype}{tensor.shape}{tensor.stride()}".encode())
        digest.update(to_array(tensor).tobytes())
    attends = "scaled_dot_product_attention" in module.code
    slices = slice_early(module)
    rewrites = {
        str(to): sorted(name for name in offered(to, job.kind) if (slices if name == "slice-early" else attends))
        for to in SUFFIXES
    }
    return Survey(digest.hexdigest(), rewrites)
