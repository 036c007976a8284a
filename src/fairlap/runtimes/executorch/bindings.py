"""ExecuTorch's Python bindings. Only they have the text runner, and the custom operators of language models."""

import re
from collections.abc import Callable

from fairlap.errors import FairlapError, InputError
from fairlap.protocol import Fields, Refused, Runner
from fairlap.record.files import describe_file
from fairlap.record.model import Method
from fairlap.record.observations import File, Runtime
from fairlap.runtimes.executorch.formats import pte
from fairlap.runtimes.executorch.install import find_install
from fairlap.runtimes.target import Target, with_load_mode
from fairlap.runtimes.workers import installed_version, worker_program

# The wheel has XNNPACK's weight cache off, and its runners turn it on. The phones' builds always have it.
WHEEL_SETTINGS = {"weight_cache": True}
_CODES = {
    0x10: "NotSupported",
    0x12: "InvalidArgument",
    0x13: "InvalidType",
    0x20: "NotFound",
    0x23: "InvalidProgram",
    0x24: "InvalidExternalData",
    0x30: "DelegateInvalidCompatibility",
}


def needs_bindings(plan: pte.ExecutionPlan, method: Method) -> bool:
    """Returns whether the method has a language model's operators, and only tensors that the worker can feed."""
    plain = all(slot.kind == "tensor" and not slot.dim_order for slot in method.inputs + method.outputs)
    return plain and any(name.startswith("llama::") for name in plan.operators)


def given_files(target: Target) -> list[File]:
    """Returns the weights and the libraries that the user gave, as a record describes them."""
    weights = [describe_file("weights", path) for path in target.weights]
    return weights + [describe_file("library", path) for path in target.spec.libraries]


def python_runner(target: Target, worker: str, load: Fields, explain: Callable[[Refused, str], FairlapError]) -> Runner:
    """Returns the named Python worker, with `load` added to what it is told about the model."""
    if len(target.weights) > 1:
        raise InputError("ExecuTorch's Python bindings take one file of weights. Give --weights once.")
    installed_version(target.install, target.platform, "torch", "torch", "llm")
    installed_version(target.install, target.platform, "executorch", "executorch", "llm")  # A fetched one won't do.
    install = find_install(target.install, target.platform)
    runner = Runner(
        runtime=Runtime(name="ExecuTorch", version=install.version, build=install.build, runner="python"),
        program=worker_program(target, worker),
        explain=lambda refusal, log: explain(_with_its_code(refusal, log), log),
        setup={"library": list(target.spec.libraries)},
        load={"model": target.model, "weights": list(target.weights), **load},
        files=given_files(target),
        settings=WHEEL_SETTINGS,
    )
    if "tokenizer" in load:
        return with_load_mode(runner, target, "map", "ExecuTorch's text runner for Python always maps its file")
    fixed = "its operators need ExecuTorch's Python bindings, which always map separate weights"
    return with_load_mode(runner, target, "map", fixed if target.weights else "")


def _with_its_code(refusal: Refused, log: str) -> Refused:
    """The bindings raise one kind of error for everything. This is the refusal as the native runner would give it."""
    if refusal.error != "RunnerFailed":
        return refusal
    if "Missing operator" in log:
        return Refused("OperatorMissing")
    if backend := re.search(r"Backend (\S+) is not registered", log):
        return Refused("BackendMissing", backend[1])
    code = re.search(r"0x:?([0-9a-f]+)", refusal.message)
    return Refused(_CODES.get(int(code[1], 16) if code else 0, refusal.error), refusal.message)
