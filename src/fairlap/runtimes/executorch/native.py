"""ExecuTorch on a computer: the native runner, wherever that has the model's operators."""

import re
from dataclasses import replace

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.protocol import Fields, Refused, Runner, Value, log_ending
from fairlap.record.model import Method
from fairlap.record.observations import Runtime
from fairlap.runtimes.executorch.bindings import WHEEL_SETTINGS, given_files, needs_bindings, python_runner
from fairlap.runtimes.executorch.build import build_runner
from fairlap.runtimes.executorch.formats import dataflow, pte
from fairlap.runtimes.executorch.install import find_install
from fairlap.runtimes.executorch.model import check_weights
from fairlap.runtimes.executorch.trace import TraceReader
from fairlap.runtimes.target import Target, with_load_mode

_ADD_IT = "Give its shared library with --library, or an install that has it with --runtime."
_CORRUPT = "the runtime finds the model corrupt, or made for another version. Export it again."
_CAUSES = {
    "InvalidProgram": _CORRUPT,
    "InvalidExternalData": "the runtime can't use the weights. Give the .ptd written with this model.",
    "DelegateInvalidCompatibility": "a backend can't use its part of the model. Export it with this version.",
    "NotFound": "the runtime lacks something that the model refers to. Check --weights and --library.",
    "InvalidArgument": "the runtime rejected a value or a shape. Give inputs that the model takes with --input.",
    "InvalidType": _CORRUPT,
    "NotSupported": "the model asks for something that this runtime can't do. Check the inputs' shapes.",
}


def checked_plan(target: Target, method: Method) -> pte.ExecutionPlan:
    """Returns the method's execution plan, and refuses weights or an accelerator that don't go with it."""
    program = pte.read_program(target.model)
    plan = next(plan for plan in program.plans if plan.name == method.name)
    check_weights(target.model, program, plan, target.weights)
    if target.accelerator:
        _check_accelerator(target, target.accelerator, [partition.backend for partition in plan.partitions])
    return plan


def prepare(target: Target, method: Method) -> Runner:
    """Returns the native runner, or the Python worker for a method whose operators only the bindings have."""
    plan = checked_plan(target, method)
    read_trace = TraceReader(target.model, plan, target.spec.etrecord)
    if needs_bindings(plan, method):
        return replace(python_runner(target, "executorch", {"method": method.name}, explain), read_trace=read_trace)
    install = find_install(target.install, target.platform)
    executable, compiler = build_runner(install, target.platform)
    backends = install.backend_libraries({partition.backend for partition in plan.partitions})
    runtime = Runtime(
        name="ExecuTorch", version=install.version, build=install.build, runner="native", compiler=compiler
    )
    setup: Fields = {"library": [*backends, *target.spec.libraries]}
    runner = Runner(runtime, [executable], explain, setup, read_trace=read_trace, settings=WHEEL_SETTINGS)
    return with_model(runner, target, plan)


def with_model(runner: Runner, target: Target, plan: pte.ExecutionPlan) -> Runner:
    """Returns the native runner with what it is told about a model, on a computer or in the iOS app."""
    tensors = [plan.values[index] for index in dataflow.state_tensors(plan)]
    state: list[Value] = [(*t.place, t.size) for t in tensors if isinstance(t, pte.PteTensor) and t.place]
    runner = replace(
        runner,
        load={
            "model": target.model,
            "method": plan.name,
            "weights": list(target.weights),
            "state": [] if target.spec.keep_state else state,
        },
        inputs={position: {"rewritten": True} for position in dataflow.rewritten_inputs(plan)},
        files=given_files(target),
    )
    return with_load_mode(runner, target, "read")


def _check_accelerator(target: Target, accelerator: str, backends: list[str]) -> None:
    used = sorted({backend.lower().removesuffix("backend") for backend in backends})
    if accelerator not in used and not (accelerator == "cpu" and used in ([], ["xnnpack"])):
        raise InputError(
            f"{target.model} runs on {', '.join(used) or 'the CPU'}, not on {accelerator}: ExecuTorch fixes that on "
            "export. Export it for that backend, or give each model its own --accelerator."
        )


def explain(refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal. The runtime gives a bare code, and leaves the reason in its log."""
    log = re.sub(r"^(I \d.*|.*\] arg \d+ with type id \d+)\n", "", log, flags=re.M)  # These would crowd it out.
    if refusal.error == "BackendMissing":
        return InputError(f"this runtime has no backend {refusal.message}. {_ADD_IT}")
    if refusal.error == "BadLibrary":
        return InputError(f"a library didn't load: {refusal.message}. Build it against this ExecuTorch.")
    if refusal.error == "OperatorMissing":
        names = dict.fromkeys(re.findall(r"Missing operator: \[\d+\] (\S+)", log))
        if names:
            return InputError(f"this runtime has no kernel for {', '.join(names)}. {_ADD_IT}")
        return InputError(f"this runtime lacks a kernel that the model needs. {_ADD_IT}{log_ending(log)}")
    detail = f"({refusal.error}: {refusal.message}){log_ending(log)}"
    if refusal.error in _CAUSES:
        return InputError(f"{_CAUSES[refusal.error]} {detail}")
    return MeasureError(f"the runtime failed {detail}")
