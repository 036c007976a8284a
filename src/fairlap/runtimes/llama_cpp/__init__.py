"""llama.cpp, whose models are .gguf files.

gguf.py reads a file, model.py describes it in fairlap's terms, and build.py finds the library. This module sets up the
Python workers that call it, and trace.py turns the nodes that they time into operators.
"""

import re
from dataclasses import replace
from pathlib import Path

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.protocol import Refused, Runner, log_ending
from fairlap.record.model import Method
from fairlap.runtimes import workers
from fairlap.runtimes.llama_cpp.build import PACKAGE, find_build
from fairlap.runtimes.llama_cpp.gguf import ADVICE, is_gguf
from fairlap.runtimes.llama_cpp.model import NAME, describe, describe_text_model, read_weights
from fairlap.runtimes.llama_cpp.trace import read_trace
from fairlap.runtimes.support import RuntimeSupport, TextModel, TextSupport
from fairlap.runtimes.target import Target, with_load_mode
from fairlap.runtimes.text_metrics import read_worker_statistics

_NEWER = f"Upgrade {PACKAGE}, or give a newer build with --runtime."


def prepare(target: Target, method: Method) -> Runner:
    """Returns the worker that times one step of the model."""
    context, runner = describe_text_model(target.model).context, _runner(target, "llama_cpp_steps")
    return replace(runner, load={**runner.load, "longest": context}, read_trace=read_trace)


def prepare_text(target: Target, model: TextModel, tokenizer: Path) -> Runner:
    """Returns the text worker, set up for the model."""
    return replace(_runner(target, "llama_cpp_text"), read_statistics=read_worker_statistics)


def _runner(target: Target, worker: str) -> Runner:
    build = find_build(target)
    runner = Runner(
        runtime=build.runtime,
        program=workers.worker_program(build.host, worker),
        explain=explain,
        setup={"build": build.folder},
        load={"model": target.model},
    )
    return with_load_mode(runner, target, "map", f"fairlap leaves loading to {NAME}, which maps its file")


def explain(refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal. The library only says that it failed, and the cause is in its log."""
    match refusal.error:
        case "NotLoaded" if name := re.search(r"(?:unknown|unsupported) model architecture: '(.{0,60})'", log):
            return InputError(f"this build of {NAME} lacked the model's architecture, {name[1]!r}. {_NEWER}")
        case "NotLoaded" if name := re.search(r"unknown (?:pre-)?tokenizer(?: type)?: '(.{0,60})'", log):
            return InputError(f"this build of {NAME} lacked the model's tokenizer, {name[1]!r}. {_NEWER}")
        case "NotLoaded":
            return InputError(f"{NAME} rejected the model. {ADVICE} Or, if it is new: {_NEWER}{log_ending(log, 4)}")
        case "NoContext":
            advice = "Give a shorter prompt or --depth."
            return MeasureError(f"{NAME} made no context of {refusal.message} tokens. {advice}{log_ending(log, 4)}")
        case "BadInputs":
            return InputError(f"the model turned out to take only {refusal.message}. Give those with --input.")
        case "NoWayBack":
            return InputError("the model's state turned out to be recurrent, so no step can be repeated. Use `llm`.")
        case "UnknownBuild":
            return InputError(f"this build of {NAME} turned out not to fit fairlap: {refusal.message}. {_NEWER}")
    return workers.explain(NAME, refusal, log)


SUPPORT = RuntimeSupport(
    suffix=".gguf",
    recognises=is_gguf,
    describe=describe,
    runners={"computer": prepare},
    text=TextSupport(describe=describe_text_model, runners={"computer": prepare_text}),
    read_weights=read_weights,
)
