"""A .pte in the words that all runtimes share."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fairlap.errors import InputError
from fairlap.formats.dtypes import is_float
from fairlap.formats.sniff import read_start
from fairlap.record.model import Delegate, Method, Model, Precision, Slot
from fairlap.runtimes.executorch.flow import input_uses
from fairlap.runtimes.executorch.formats import dataflow, pte, xnnpack
from fairlap.runtimes.graphs import precision
from fairlap.runtimes.roles import assign_roles


def describe(path: Path) -> Model:
    """Returns the program's methods, read from the file alone."""
    program = pte.read_program(path)
    return Model(runtime="ExecuTorch", methods=[_method(program, plan) for plan in program.plans])


def check_weights(model: Path, program: pte.Program, plan: pte.ExecutionPlan, files: tuple[Path, ...]) -> None:
    """XNNPACK crashes on weights that aren't there, so this can't be left to the runtime."""
    needed = _external_weights(program, plan)
    given = {name: weight for path in files for name, weight in pte.read_weights(path).items()}
    if missing := [name for name in needed if name not in given]:
        lacking = f"{len(missing)} of its {len(needed)} external weights (the first is {missing[0][:40]})"
        where = f"are not in {', '.join(map(str, files))}" if files else "are in a .ptd file that wasn't given"
        nearby = [str(path) for path in sorted(model.parent.glob("*.ptd")) if path not in files]
        hint = f" Beside the model: {', '.join(nearby[:5])}." if nearby else ""
        raise InputError(f"{model}: {lacking} {where}. Give the model's own .ptd with --weights.{hint}")
    for tensor in plan.values:
        if isinstance(tensor, pte.PteTensor) and tensor.external:
            found = given[tensor.name].layout
            if found and (found.dtype, found.shape) != (tensor.dtype, tensor.shape):
                raise InputError(
                    f"{model} needs {tensor.name} as {_slot(tensor)}, and the weights have {_slot(found)}. "
                    "Give the model's own .ptd with --weights."
                )


def share_out_weights(models: Sequence[Path], files: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Returns the files that each model needs. A model for another runtime gets none."""
    programs = [pte.read_program(model) if pte.is_program(read_start(model)) else None for model in models]
    held = {path: set(pte.read_weights(path)) for path in files}
    shares = []
    for place, (model, program) in enumerate(zip(models, programs, strict=True)):
        needed = {name for plan in program.plans for name in _external_weights(program, plan)} if program else set()
        useful = [path for path in held if held[path] & needed]
        if sum(len(held[path] & needed) for path in useful) > len(needed):  # Two checkpoints of one network.
            if len(files) != len(models):
                raise InputError(
                    f"{model}: {' and '.join(map(str, useful))} hold weights of the same names. "
                    "Give one --weights for each model, in the models' order."
                )
            useful = [files[place]]
        # With none of use, it keeps them all, and check_weights says what they lack.
        shares.append(tuple(useful or (files if needed else ())))
    if unused := [path for path in files if not any(path in share for share in shares)]:
        raise InputError(f"{unused[0]} holds no weights that the models need. Leave it out.")
    return shares


def _method(program: pte.Program, plan: pte.ExecutionPlan) -> Method:
    inputs = [_slot(plan.values[index]) for index in plan.inputs]
    for slot, index in zip(inputs, plan.inputs, strict=True):
        if slot.dtype and not is_float(slot.dtype):
            slot.index_limit = dataflow.index_limit(plan, index)
    assign_roles(inputs, input_uses(plan))
    outputs = [_slot(plan.values[index]) for index in plan.outputs]
    for slot in outputs if plan.instructions else []:
        slot.value = None  # A scalar output may be computed.
    state = [plan.values[index] for index in dataflow.state_tensors(plan)]
    kernels = Counter(plan.operators[step.target] for step in plan.instructions if step.kind == "kernel")
    return Method(
        name=plan.name,
        inputs=inputs,
        outputs=outputs,
        delegates=_delegates(plan),
        operators=dict(kernels.most_common()),
        precision=_precision(plan),
        constant_memory=_constant_memory(program, plan),
        planned_memory=sum(plan.arenas),
        state_memory=sum(tensor.size for tensor in state if isinstance(tensor, pte.PteTensor)) or None,
        external_weights=_external_weights(program, plan),
    )


def _slot(value: pte.Value) -> Slot:
    match value:
        case pte.PteTensor():
            row_major = list(value.dim_order) == sorted(value.dim_order)
            order = None if row_major else value.dim_order
            return Slot(dtype=value.dtype, shape=value.shape, bounded=value.dynamic, dim_order=order)
        case bool():
            return Slot(kind="bool", value=value)
        case int():
            return Slot(kind="int", value=value)
        case float():
            return Slot(kind="float", value=value)
        case str():
            return Slot(kind="str", value=value)
    return Slot(kind="none")


def _delegates(plan: pte.ExecutionPlan) -> list[Delegate]:
    called = [plan.partitions[step.target] for step in plan.instructions if step.kind == "delegate"]
    delegates = []
    for backend, count in Counter(partition.backend for partition in called).items():
        graphs = [partition.graph for partition in called if partition.backend == backend and partition.graph]
        operators = Counter(node.op for graph in graphs for node in graph.nodes)
        delegates.append(Delegate(backend=backend, partitions=count, operators=dict(operators.most_common())))
    return delegates


def _precision(plan: pte.ExecutionPlan) -> Precision:
    graphs = [partition.graph for partition in plan.partitions if partition.graph]
    dtypes = {value.dtype for graph in graphs for value in graph.values.values()}
    dtypes |= {value.dtype for value in plan.values if isinstance(value, pte.PteTensor)}
    quantized = any(dtype.startswith("q") for dtype in dtypes) or any("quantize" in name for name in plan.operators)
    return precision(quantized, (xnnpack.STORED_AS.get(dtype, (dtype,))[0] for dtype in dtypes))


def _delegate_keys(plan: pte.ExecutionPlan) -> list[str]:
    graphs = [partition.graph for partition in plan.partitions if partition.graph]
    return [constant.key for graph in graphs for constant in graph.constants if constant.key]


def _external_weights(program: pte.Program, plan: pte.ExecutionPlan) -> list[str]:
    names = [value.name for value in plan.values if isinstance(value, pte.PteTensor) and value.external]
    return list(dict.fromkeys(names + [key for key in _delegate_keys(plan) if key not in program.named_data]))


def _constant_memory(program: pte.Program, plan: pte.ExecutionPlan) -> int:
    spans = {value.data for value in plan.values if isinstance(value, pte.PteTensor) and value.data}
    spans |= {program.named_data[key] for key in _delegate_keys(plan) if key in program.named_data}
    for partition in plan.partitions:
        if partition.graph:
            inline = (constant for constant in partition.graph.constants if not constant.key)
            spans |= {pte.Span(partition.blob.offset + c.offset, c.size) for c in inline}
        else:  # A closed format doesn't say which of its bytes are weights.
            spans.add(partition.blob)
    return sum(span.size for span in spans)
