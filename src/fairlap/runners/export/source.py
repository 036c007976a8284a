"""From a job to the PyTorch model that it names."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairlap.errors import InputError
from fairlap.exporting.job import ExportJob, Send
from fairlap.exporting.rewrites import attention_for
from fairlap.runners.export.subject import SourceModel


def language_model_config(job: ExportJob) -> Any:
    """Returns the config of a Llama-style model, which is rebuilt and not traced as it stands, or else None."""
    if job.kind != "hub" or job.part:
        return None
    from fairlap.runners.export import hub

    config = hub.read_config(job.source)
    if not hub.is_llama_style(config):
        return None
    asked = {
        f"--to {job.to}": job.to != "executorch",
        "--quantize fp16": job.quantize == "fp16",
        "--rewrite": job.rewrites,
        "--layers": job.layers,
    }
    if given := [option for option, value in asked.items() if value]:
        raise InputError(f"{job.source} is a Llama-style language model, which can't take {given[0]}. Leave it out.")
    return config


def load_source(job: ExportJob, send: Send) -> SourceModel:
    """Returns the job's model with its own example inputs. Each kind of source imports only what it needs."""
    # So that every variant of a model with random weights or inputs gets the same ones.
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    if job.kind == "function":
        from fairlap.runners.export import function

        return function.load(Path(job.source), job.function, send)
    if job.kind == "archive":
        from fairlap.runners.export import archive

        return archive.load(Path(job.source))
    from fairlap.runners.export import hub

    subject = hub.load(job.source, hub.read_config(job.source), job.tokens, send, attention_for(job))
    if subject.feeder and job.dynamic:
        raise InputError(f"{job.source} is an encoder-decoder, whose lengths are fixed. Set them with --tokens.")
    if job.part and not subject.feeder:
        raise InputError(f"{job.source} is no encoder-decoder. Leave out :{job.part}.")
    return subject.feeder.model if subject.feeder and job.part == "encoder" else subject
