"""ExecuTorch's ETRecord: a zip with the graph that a model was made from. Only its JSON is read, never its pickles."""

import math
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from fairlap.errors import InputError
from fairlap.formats.module_names import (
    DelegateHandles,
    EdgeNode,
    MethodOrigins,
    as_handles,
    op_name,
    plain_path,
    source_line,
)
from fairlap.formats.sniff import read_start, wrong_format

MAX_JSON_BYTES = 256 << 20  # A language model with 30 layers has about 10 MB.
_MARK = "ETRECORD_V0"
_GRAPH = "edge_dialect_exported_program"
_ADVICE = "Give the ETRecord that was saved with the model, or export both again."

Member = TypeVar("Member")


class _SerializedName(Struct, gc=False):
    name: str


class _SerializedSubgraph(Struct):
    graph: "_SerializedGraph"


class _SerializedArgument(Struct, gc=False):
    as_tensor: _SerializedName | None = None
    as_tensors: list[_SerializedName] | None = None
    as_graph: _SerializedSubgraph | None = None


class _SerializedInput(Struct, gc=False):
    arg: _SerializedArgument


class _SerializedMetadata(Struct, gc=False):
    debug_handle: str = ""
    nn_module_stack: str = ""
    stack_trace: str = ""
    from_node: str = ""


class _SerializedNode(Struct, gc=False):
    target: str
    inputs: list[_SerializedInput]
    outputs: list[_SerializedArgument]
    metadata: _SerializedMetadata


class _SerializedSize(Struct, gc=False):
    as_int: int | None = None


class _SerializedTensor(Struct, gc=False):
    sizes: list[_SerializedSize]


class _SerializedGraph(Struct):
    nodes: list[_SerializedNode]
    tensor_values: dict[str, _SerializedTensor]


class _SerializedProgram(Struct):
    graph_module: _SerializedSubgraph


def read_etrecord(path: Path, method: str) -> MethodOrigins:
    """Returns what an ETRecord says about one method."""
    start = read_start(path)
    if not start.startswith(b"PK"):
        raise wrong_format(path, "an ETRecord", _ADVICE)
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if _MARK not in names:
                if _MARK.encode() in start:  # What was found is the end of one of the archives inside it.
                    raise ValueError("its list of contents is missing")
                raise InputError(f"{path} is a zip archive, but not an ETRecord. {_ADVICE}")
            handles = _member(archive, "debug_handle_map", dict[str, dict[int, list[int | None] | int | None]])
            # The graph of a model's only method is saved as forward's, whatever its name, and once had no name.
            lone = [f"{_GRAPH}/forward", _GRAPH] if sum(map(bool, handles.values())) <= 1 else []
            graph = next((name for name in (f"{_GRAPH}/{method}", *lone) if name in names), None)
            if method not in handles or not graph:
                raise InputError(f"{path} has no graph for method {method!r}: it belongs to another model. {_ADVICE}")
            delegates = _member(archive, "delegate_map", dict[str, dict[int, DelegateHandles]])
            nodes = defaultdict(list)
            for handle, node in _nodes(_member(archive, graph, _SerializedProgram).graph_module.graph):
                nodes[handle].append(node)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"{path} is cut short or corrupt ({str(error)[:200]}). {_ADVICE}") from error
    by_instruction = {index: as_handles(found) for index, found in handles[method].items()}
    return MethodOrigins(dict(nodes), by_instruction, delegates.get(method, {}))


def _member(archive: zipfile.ZipFile, name: str, kind: type[Member]) -> Member:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # The others unpack without bound.
        raise ValueError(f"{name} is compressed in a way that ExecuTorch doesn't use")
    if entry.file_size > MAX_JSON_BYTES:
        raise ValueError(f"{name} is over the limit of {MAX_JSON_BYTES >> 20} MiB")
    with archive.open(entry) as member:
        text = member.read(entry.file_size + 1)
    # Python writes an infinite argument, such as an attention mask's, in a way that JSON doesn't allow.
    return msgspec.json.decode(re.sub(rb"(?<=[ \[:,])(?:-?Infinity|NaN)(?=[,\]}])", b"null", text), type=kind)


def _nodes(graph: _SerializedGraph) -> Iterator[tuple[int, EdgeNode]]:
    makers: dict[str, int] = {}
    for node in graph.nodes:
        for each in node.inputs:
            if each.arg.as_graph:  # A branch or a loop's body.
                yield from _nodes(each.arg.as_graph.graph)
        if not node.metadata.debug_handle.isdecimal():
            continue
        handle = int(node.metadata.debug_handle)
        outputs = [tensor.name for each in node.outputs for tensor in _tensors(each)]
        inputs = [tensor.name for each in node.inputs[:1] for tensor in _tensors(each.arg)]
        origins = re.findall(r'"target": "([^"]*)"', node.metadata.from_node)
        described = EdgeNode(
            op=op_name(node.target),
            origin=op_name(origins[-1]) if origins else None,
            module=_module(node.metadata.nn_module_stack),
            source=source_line(node.metadata.stack_trace),
            elements=tuple(_elements(graph.tensor_values.get(name)) for name in outputs),
            reads=makers.get(inputs[0]) if inputs else None,
        )
        yield handle, described
        makers |= dict.fromkeys(outputs, handle)


def _tensors(argument: _SerializedArgument) -> list[_SerializedName]:
    return [argument.as_tensor] if argument.as_tensor else argument.as_tensors or []


def _elements(tensor: _SerializedTensor | None) -> int | None:
    sizes = [size.as_int for size in tensor.sizes[:64] if size.as_int is not None] if tensor else []
    return math.prod(sizes) if tensor and len(sizes) == len(tensor.sizes) else None


def _module(stack: str) -> str | None:
    """Each level is key,path,class. The path of a slice of a container has commas of its own."""
    fields = re.split(r",(?! )", stack.rpartition(";")[2])
    return plain_path(fields[1]) if len(fields) == 3 else None
