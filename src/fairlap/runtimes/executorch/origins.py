"""Where in the user's model an instruction or a delegate's node came from."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from fairlap.errors import InputError
from fairlap.formats.companions import ENDINGS, CompanionKind, find_companion
from fairlap.formats.module_names import EdgeNode, MethodOrigins, as_handles, exported_sha256, read_module_names
from fairlap.formats.tensors import read_metadata
from fairlap.record.files import describe_file, without_home
from fairlap.runtimes.executorch.alignment import PRODUCTS
from fairlap.runtimes.executorch.formats import pte, xnnpack
from fairlap.runtimes.executorch.formats.dataflow import has_branches
from fairlap.runtimes.executorch.formats.etrecord import read_etrecord

Fact = TypeVar("Fact")
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"  # What torch.export gives a node that it adds.


class _SideFile(NamedTuple):
    kind: CompanionKind
    title: str
    read: Callable[[Path, str], MethodOrigins]
    sha256: Callable[[Path], str]
    advice: str


_ETRECORD = _SideFile(
    "etrecord",
    "ETRecord",
    read_etrecord,
    lambda path: describe_file("etrecord", path).sha256,
    "Give the ETRecord that was saved with this model.",
)
_NAMES = _SideFile("modules", "file of module names", read_module_names, exported_sha256, "Export the model again.")


@dataclass(frozen=True)
class Origin:
    module: str | None = None
    source: str | None = None
    part_of: str | None = None


def agreed(facts: Iterable[Fact]) -> Fact | None:
    """Returns the fact on which all agree, or else None, because a wrong name is worse than none."""
    found = list(facts)
    return found[0] if found and all(fact == found[0] for fact in found) else None


def is_quantizing(op: str) -> bool:
    """Returns whether an operator belongs to quantization."""
    return op.startswith(("quantize_", "dequantize_", "choose_qparams"))


class Origins:
    """Knows nothing without an ETRecord or a file of module names. `notes` then says why."""

    def __init__(self, record: MethodOrigins | None = None, notes: dict[str, str] | None = None) -> None:
        self.notes = notes or {}
        self._record = record or MethodOrigins({}, {}, {})
        self._activations = {
            node.reads: handle
            for handle, nodes in self._record.nodes.items()
            for node in nodes
            if node.op in ("relu", "hardtanh")
        }

    def of_instruction(self, index: int) -> Origin:
        return self.of(*self._record.handles.get(index, ()))

    def reason_for(self, index: int, op: str) -> str | None:
        """Returns why the export left an instruction's operator out of the delegates, if it said."""
        return agreed(self._record.reasons.get(handle, {}).get(op) for handle in self._record.handles.get(index, ()))

    def of_event(self, index: int, name: str) -> Origin:
        """Returns the origin of an event, where its backend told the ETRecord what its events stand for."""
        delegate = self._record.delegates.get(index)
        return self.of(*as_handles(((delegate and delegate.delegate_map) or {}).get(name)))

    def of_activation(self, handle: int) -> Origin:
        """Returns the origin of the activation that follows a node."""
        return self.of(self._activations[handle]) if handle in self._activations else Origin()

    def of(self, *handles: int) -> Origin:
        nodes = [node for handle in dict.fromkeys(handles) for node in self._own_nodes(handle)]
        source = agreed(node.source for node in nodes)
        return Origin(
            module=agreed(None if node.module == _NO_MODULE else node.module for node in nodes),
            source=source and without_home(source),
            part_of=agreed(node.origin for node in nodes) if len(nodes) > 1 and len(set(handles)) == 1 else None,
        )

    def _own_nodes(self, handle: int) -> list[EdgeNode]:
        """Quantizing nodes take their neighbour's handle, and belong to no module."""
        nodes = self._record.nodes.get(handle, []) if handle != xnnpack.NO_HANDLE else []
        return [node for node in nodes if not is_quantizing(node.op) and node.op != "getitem"]


def find_origins(model: Path, plan: pte.ExecutionPlan, etrecord: Path | None) -> Origins:
    """Returns the operators' origins. A bad ETRecord is refused if it was given, and passed over if only found."""
    records, faults = [_read(model, plan, _ETRECORD, etrecord)] if etrecord else [], []
    for side in [_NAMES] if etrecord else [_ETRECORD, _NAMES]:
        if path := find_companion(model, side.kind):
            try:
                records.append(_read(model, plan, side, path, _other_export(model, side, path)))
            except InputError as error:
                faults.append(without_home(f"The {side.title} beside the model is not used. {error}"))
    if not records:
        lacking = "There is no ETRecord beside the model, so operators have no module."
        return Origins(notes={"no-modules": " ".join(faults) or lacking})
    record, *others = records
    for other in others:  # An ETRecord holds no reasons.
        record.reasons.update(other.reasons if other.handles == record.handles else {})
    return Origins(record)


def _read(model: Path, plan: pte.ExecutionPlan, side: _SideFile, path: Path, known: str | None = None) -> MethodOrigins:
    record = side.read(path, plan.name)
    if difference := next(_differences(plan, record), known):
        raise InputError(f"{path} belongs to another model than {model}: {difference}. {side.advice}")
    return record


def _other_export(model: Path, side: _SideFile, path: Path) -> str | None:
    """Two models can differ in nothing but names and weights. `export` notes the hash of each file that it writes."""
    expected = find_companion(model, "expected")
    hashes = read_metadata(expected) if expected else {}
    exported = hashes.get(ENDINGS[side.kind])
    if not exported or model.suffix not in hashes:
        return None
    same_model = hashes[model.suffix] == describe_file("model", model).sha256
    if same_model == (side.sha256(path) == exported):  # Where both were replaced, only their structure can tell.
        return None
    return f"{'it' if same_model else 'the model'} has been changed or replaced since the two were exported"


def _differences(plan: pte.ExecutionPlan, record: MethodOrigins) -> Iterator[str]:
    """The two files share no identifier, so their structure is compared."""
    steps = dict(enumerate(plan.instructions))
    if has_branches(plan):  # The ETRecord doesn't list the steps inside them.
        steps = {index: step for index, step in steps.items() if index in record.handles}
    backends = {index: plan.partitions[step.target].backend for index, step in steps.items() if step.kind == "delegate"}
    if backends != {index: delegate.name for index, delegate in record.delegates.items()}:
        yield "they call their delegates at different steps"
    if not record.handles.keys() <= steps.keys():
        yield f"it has more steps than the model's {len(plan.instructions):,}"
    kernels = alike = 0
    for index, step in steps.items():
        handles = record.handles.get(index, [])
        if graph := plan.graph_of(step):
            yield from _graph_differences(graph, set(handles), record)
        elif step.kind == "kernel" and plan.operators[step.target].startswith("aten::"):
            op = plan.op_of(step)
            nodes = [node for handle in handles for node in record.nodes.get(handle, []) if node.op == op]
            # The last passes of export add and replace a few kernels, such as the copies that update a buffer.
            kernels, alike = kernels + (op != "copy_"), alike + bool(nodes)
            results = [plan.values[result] for result in plan.tensors(step.arguments[-1:])]
            if nodes and results and isinstance(results[0], pte.PteTensor) and not _makes(nodes, results[0].shape):
                yield f"{op} at step {index} gives results of different sizes"
    if 2 * alike < kernels:
        yield f"only {alike:,} of the model's {kernels:,} kernel calls are in it"


def _graph_differences(graph: xnnpack.XnnGraph, handles: set[int], record: MethodOrigins) -> Iterator[str]:
    for node in graph.nodes:
        if node.debug_handle == xnnpack.NO_HANDLE or node.op == "Convert" or node.output is None:
            continue
        if node.debug_handle not in handles:
            yield f"it lacks one of the model's {node.op} nodes"
        nodes = record.nodes.get(node.debug_handle)
        if node.op in PRODUCTS and nodes and not _makes(nodes, graph.values[node.output].shape):
            yield f"a {node.op} node gives results of different sizes"


def _makes(nodes: list[EdgeNode], shape: tuple[int, ...]) -> bool:
    return any(elements in (None, math.prod(shape)) for node in nodes for elements in node.elements)
