"""ONNX Runtime, on a Python worker."""

import re
from collections import Counter
from pathlib import Path

import msgspec

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.formats import onnx
from fairlap.formats.dtypes import is_float
from fairlap.formats.onnx_profile import read_profile
from fairlap.formats.sniff import read_start
from fairlap.platforms import Bundle
from fairlap.protocol import Refusal, Runner, log_ending
from fairlap.record.files import describe_file
from fairlap.record.model import Method, Model, Slot
from fairlap.record.observations import Runtime
from fairlap.record.trace import TracedRuns
from fairlap.runtimes import graphs, workers
from fairlap.runtimes.target import Target

NAME = "ONNX Runtime"
SUFFIX = ".onnx"

_KEEP_VALUES = {"Cast", "DequantizeLinear", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
_QUANTIZED = re.compile(r"[Qq]uantize|^QLinear|Integer|NBits|Bnb4|^Q[A-Z]")
_RANDOM = re.compile(r"Random.*|Bernoulli|Multinomial|Dropout")
_CONVERSIONS = {"ReorderInput", "ReorderOutput"}  # To and from the blocked layout that the runtime chooses.


def recognises(path: Path, start: bytes) -> bool:
    return onnx.is_model(start)


def describe(path: Path) -> Model:
    graph = onnx.read_graph(path)
    sizes: dict[str, int] = {}
    inputs, limits = [_slot(value, sizes) for value in graph.inputs], _index_limits(graph)
    for slot in inputs:
        slot.index_limit = None if is_float(slot.dtype or "") else limits.get(slot.name or "")
    operators = Counter(node.op for node in graph.nodes)
    dtypes = [each.dtype for each in graph.constants] + [each.dtype for each in graph.inputs + graph.outputs]
    method = Method(
        name="main",
        inputs=inputs,
        outputs=[_slot(value, sizes) for value in graph.outputs],
        operators=dict(operators.most_common()),
        precision=graphs.precision(any(map(_QUANTIZED.search, operators)), dtypes),
        constant_memory=sum(constant.size for constant in graph.constants if constant.location is None),
        external_weights=[constant.name for constant in graph.constants if constant.location is not None],
    )
    return Model(runtime=NAME, methods=[method])


def prepare(target: Target, method: Method) -> Runner:
    if re.search(r"[\udc80-\udcff]", str(target.model.absolute())):
        raise InputError(f"{NAME} can't open {target.model}, because its path is not UTF-8. Rename it.")
    weights = weight_files(target.model)
    version = workers.installed_version(target.install, target.platform, "onnxruntime", "onnxruntime", "onnx")
    return Runner(
        runtime=Runtime(name=NAME, version=version, runner="python"),
        program=workers.worker_program(target, "onnx"),
        explain=explain,
        setup={"accelerator": target.accelerator},
        load={
            "model": Bundle(target.model, tuple(weights)) if weights else target.model,
            "random": any(map(_RANDOM.fullmatch, method.operators)),
        },
        # The runtime would report each session to its maker, from a thread that runs beside the clock.
        environment={"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"},
        files=[describe_file("weights", path) for path in weights],
        read_trace=read_trace,
    )


def explain(refusal: Refusal, log: str) -> FairlapError:
    if refusal.error != "Rejected":
        return workers.explain(NAME, refusal, log)
    if "Failed to allocate memory" in refusal.message or "bad_alloc" in refusal.message:
        return MeasureError("the runtime ran out of memory. Give smaller inputs with --input.")
    if "Error in execution" in refusal.message or "Error when binding" in refusal.message:
        advice = "Give inputs that the model takes with --input, and a shape for each free axis, as in ones@1x64."
    else:
        advice = "Export it again, or give another version of the runtime with --runtime."
    return InputError(f"{NAME} rejected the model or its inputs. {advice}{log_ending(_reason(refusal.message))}")


def read_trace(path: Path) -> TracedRuns:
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


def _slot(value: onnx.Value, sizes: dict[str, int]) -> Slot:
    """`sizes` gains the named axes, so that a name has one size wherever it stands."""
    dims = ("",) if value.dims is None else value.dims
    free = {axis: dim or graphs.UNNAMED_AXIS for axis, dim in enumerate(dims) if isinstance(dim, str)}
    shape = [graphs.starting_size(d, axis, len(dims)) if isinstance(d, str) else d for axis, d in enumerate(dims)]
    for axis, name in free.items():
        if name != graphs.UNNAMED_AXIS:
            shape[axis] = sizes.setdefault(name, shape[axis])
    return Slot(name=value.name, dtype=value.dtype, shape=tuple(shape), free_axes=free)


def _index_limits(graph: onnx.Graph) -> dict[str, int]:
    shapes = {constant.name: constant.shape for constant in graph.constants}
    lookups, copies = [], []
    for node in graph.nodes:
        if node.op in _KEEP_VALUES and node.inputs and node.outputs:
            copies.append((node.inputs[0], node.outputs[0]))
            if node.op in ("Cast", "DequantizeLinear", "Identity") and node.inputs[0] in shapes:
                shapes[node.outputs[0]] = shapes[node.inputs[0]]
        elif node.op == "Gather" and len(node.inputs) == 2:
            table = shapes.get(node.inputs[0], ())
            if -len(table) <= node.axis < len(table):
                lookups.append((node.inputs[1], table[node.axis]))
        elif node.op == "EmbedLayerNormalization":  # Token ids and segment ids, and then their tables.
            pairs = zip(node.inputs[:2], node.inputs[2:5:2], strict=False)
            lookups += [(ids, shapes[table][0]) for ids, table in pairs if shapes.get(table)]
    return graphs.index_limits(lookups, copies)


def weight_files(model: Path) -> list[Path]:
    """Checks the external data, which the runtime looks for beside the model."""
    needed: dict[str, int] = {}
    for constant in onnx.read_graph(model).constants:
        if constant.location is not None:
            needed[constant.location] = max(needed.get(constant.location, 0), constant.offset + constant.size)
    for location, size in needed.items():
        path = model.parent / location
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise InputError(f"{model} names weights outside its folder ({location}). Save it with them beside it.")
        if not path.is_file():
            raise InputError(f"{model} keeps weights in {location}, which is not beside it. Copy that file there too.")
        if path.stat().st_size < size:
            read_start(path)
            raise InputError(
                f"{path} has {path.stat().st_size:,} bytes, and {model} needs {size:,} of it. "
                "It is cut short, or belongs to another model. Copy it again."
            )
    return [model.parent / location for location in needed]
