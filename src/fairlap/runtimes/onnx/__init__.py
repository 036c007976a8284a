"""ONNX Runtime, whose models are .onnx files.

graph.py reads a file, model.py describes it in fairlap's terms, and profile.py turns the runtime's profile into
operators. This module sets up the runner: a Python worker, or the Java runner on Android.
"""

import re
from dataclasses import replace
from pathlib import Path

import msgspec

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.platforms import Bundle
from fairlap.protocol import Refused, Runner, Value, log_ending
from fairlap.record.files import describe_file
from fairlap.record.model import Method
from fairlap.record.observations import Runtime
from fairlap.record.trace import TracedRuns
from fairlap.runtimes import android, workers
from fairlap.runtimes.android_build import AndroidLibrary
from fairlap.runtimes.onnx import graph as onnx
from fairlap.runtimes.onnx.model import NAME, describe, weight_files
from fairlap.runtimes.onnx.nodes import read_nodes
from fairlap.runtimes.onnx.profile import OnnxEvent, profile_of, read_profile
from fairlap.runtimes.onnx.weights import read_weights
from fairlap.runtimes.support import RuntimeSupport
from fairlap.runtimes.target import Target, with_load_mode

# The others are for GenAI's folders, and for importing a profile.
__all__ = ["ENVIRONMENT", "SUPPORT", "OnnxEvent", "describe", "profile_of", "weight_files"]

# The runtime would report each session to its maker, from a thread that runs beside the clock.
ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
_RANDOM = re.compile(r"Random.*|Bernoulli|Multinomial|Dropout")
_CONVERSIONS = {"ReorderInput", "ReorderOutput"}  # To and from the blocked layout that the runtime chooses.
_TOO_NEW = re.compile(r"Unsupported model IR version: (\d+)|Opset (\d+) is under development")
# Python's binding adds the first two. Java gives only the runtime's own words.
_WHILE_RUNNING = re.compile(r"Error in execution|Error when binding|returned while running|(rank|dimensions) for input")
_JAVA_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "bfloat16", "float16", "float32", "float64")
_ONLY_EXTERNAL = f"{NAME} maps only weights that are saved as external data"

LIBRARY = AndroidLibrary(
    name=NAME,
    key="onnx",
    engine="Onnx",
    artifact="com.microsoft.onnxruntime:onnxruntime-android",
    native="onnxruntime4j_jni",
    versions="from 1.22 on",
)


def prepare(target: Target, method: Method) -> Runner:
    """Returns the Python worker, set up for the model."""
    if re.search(r"[\udc80-\udcff]", str(target.model.absolute())):
        raise InputError(f"{NAME} can't open {target.model}, because its path is not UTF-8. Rename it.")
    weights = weight_files(target.model)
    version = workers.installed_version(target.install, target.platform, "onnxruntime", "onnxruntime", "onnx")
    runner = Runner(
        runtime=Runtime(name=NAME, version=version, runner="python"),
        program=workers.worker_program(target, "onnx"),
        explain=explain,
        setup={"accelerator": target.accelerator},
        load={
            "model": Bundle(target.model, tuple(weights)) if weights else target.model,
            "random": any(map(_RANDOM.fullmatch, method.operators)),
        },
        environment=ENVIRONMENT,
        files=[describe_file("weights", path) for path in weights],
        settings={"prompt_freeing": True},  # It lowers the peak of loading, and docs/memory.md gives the reason.
        read_trace=read_trace,
    )
    if not method.external_weights:
        return with_load_mode(runner, target, "read", _ONLY_EXTERNAL)
    locations = {constant.location for constant in onnx.read_graph(target.model).constants}
    external: list[Value] = [*sorted(filter(None, locations))]
    return with_load_mode(replace(runner, load={**runner.load, "external": external}), target, "map")


def prepare_android(target: Target, method: Method) -> Runner:
    """Returns the Java runner on the library's session, set up for the model."""
    android.check_dtypes(target, method, _JAVA_DTYPES, outputs=False)  # Any other output goes unchecked.
    weights = weight_files(target.model)
    runner = android.java_runner(target, LIBRARY, explain)
    runner = replace(
        runner,
        setup={**runner.setup, "accelerator": target.accelerator},
        load={
            "model": Bundle(target.model, tuple(weights)) if weights else target.model,
            "name": target.model.name,
            "takes": ["tensor" for _ in method.inputs],
            "input": [slot.name for slot in method.inputs],
            "output": [slot.name for slot in method.outputs],
        },
        files=[describe_file("weights", path) for path in weights],
        read_trace=read_trace,
    )
    if method.external_weights:
        return with_load_mode(runner, target, "map", f"{NAME}'s Java API always maps external data")
    return with_load_mode(runner, target, "read", _ONLY_EXTERNAL)


def explain(refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal, with advice that fits the runtime's message."""
    if refusal.error != "Rejected":
        return workers.explain(NAME, refusal, log)
    if "Failed to allocate memory" in refusal.message or "bad_alloc" in refusal.message:
        return MeasureError("the runtime ran out of memory. Give smaller inputs with --input.")
    if new := _TOO_NEW.search(refusal.message):
        sign = f"its IR version is {new[1]}" if new[1] else f"it uses opset {new[2]}"
        return workers.too_new(NAME, sign, "export it for an older opset and IR version")
    if _WHILE_RUNNING.search(refusal.message):
        advice = "Give inputs that the model takes with --input, and a shape for each free axis, as in ones@1x64."
    else:
        advice = "Export it again, or give another version of the runtime with --runtime."
    return InputError(f"{NAME} rejected the model or its inputs. {advice}{log_ending(_reason(refusal.message))}")


def read_trace(path: Path) -> TracedRuns:
    """Returns the runs in a profile that the worker wrote."""
    try:
        profile = read_profile(path.read_bytes())
    except msgspec.DecodeError as error:
        raise MeasureError(f"{NAME} wrote a profile that can't be read ({error}). Rename the model's nodes.") from error
    if not len(profile.totals):
        raise workers.too_many_events(NAME)
    for operator in profile.operators:
        operator.conversion = "layout" if operator.op in _CONVERSIONS else None
    return TracedRuns(profile.operators, profile.times, profile.totals)


def _reason(message: str) -> str:
    """The reason comes last, after the path and the C++ signature of the code that found it."""
    return re.sub(r"\S*\.(cc|h):\d+ .*?\)( const)?( \[with .*?\])? ", "", message).replace(" Status Message: ", "\n")


SUPPORT = RuntimeSupport(
    suffix=".onnx",
    recognises=onnx.is_model,
    describe=describe,
    runners={"computer": prepare, "android": prepare_android, "android-app": prepare_android},
    side_files=weight_files,
    read_weights=read_weights,
    read_nodes=read_nodes,
)
