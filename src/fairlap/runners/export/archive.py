"""A .pt2 from torch.export.save, loaded without running anything that it holds.

torch.export.load unpickles weights, evaluates size expressions and guards, imports the modules that the
calling convention names, loads compiled libraries, and pastes names into Python source. So this
vets the graph's JSON, reads the weights as raw bytes, and hands only those to PyTorch's deserializer.
"""

import ast
import io
import json
import re
import zipfile
from keyword import iskeyword
from pathlib import Path
from typing import Any

import torch
import torchao.quantization.pt2e.quantize_pt2e  # noqa: F401  Registers the operators of a quantized program.
from torch._export.serde import schema, serialize
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from fairlap.errors import InputError
from fairlap.formats.sniff import wrong_format
from fairlap.runners.export.subject import SourceModel

MAX_GRAPH_BYTES = 512 << 20
MAX_UNPACKED_BYTES = 64 << 30
_OWN_FUNCTION = "If you trust it, load it in a function of your own and export file.py:function."
_NAME = re.compile(r"\w*")
_WEIGHT_NAME = re.compile(r"(?!(.*\.)?__)[\w.-]+")
_WEIGHT_KEYS = ("parameter_name", "buffer_name", "tensor_constant_name")
_OPERATOR = re.compile(
    r"torch\.ops\.(aten|prims|quantized_decomposed|torchao)\.(?!from_file|save)\w+\.(?!_)\w+"
    r"|torch\.ops\.higher_order\.(cond|map_impl|scan|while_loop|wrap_with_autocast|wrap_with_set_grad_enabled)"
    r"|_operator\.(getitem|add|sub|mul|floordiv|truediv|mod|pow|neg|pos|eq|ne|lt|le|gt|ge|and_|or_)"
    r"|torch\.sym_(int|float|ite|max|min|not|sqrt)|math\.trunc"
)
_SIZE_FUNCTIONS = {
    "Symbol", "Integer", "Float", "Rational", "Add", "Mul", "Pow", "Max", "Min", "Mod", "PythonMod", "FloorDiv",
    "CleanDiv", "CeilDiv", "CeilToInt", "FloorToInt", "TruncToInt", "ToFloat", "IntTrueDiv", "FloatTrueDiv",
    "Equality", "Unequality", "LessThan", "StrictLessThan", "GreaterThan", "StrictGreaterThan", "And", "Or", "Not",
}  # fmt: skip
_KEPT_METADATA = ("stack_trace", "nn_module_stack", "torch_fn")


class _UnsafeError(Exception):
    pass


def load(path: Path) -> SourceModel:
    """Returns the program in a .pt2 with its example inputs, or refuses a file that isn't safe to load."""
    if not zipfile.is_zipfile(path):
        raise wrong_format(path, "a whole .pt2 archive", "Save it again with torch.export.save.")
    try:
        with zipfile.ZipFile(path) as archive:
            program, inputs = _read(archive)
    except _UnsafeError as error:
        raise InputError(f"{path} holds {error}, which could run code when loaded. {_OWN_FUNCTION}") from error
    except Exception as error:  # The deserializer has no error class of its own for a damaged graph.
        raise InputError(
            f"{path} can't be read as an exported program ({type(error).__name__}: {str(error)[:200]}). "
            f"Save it with torch.export.save from torch {torch.__version__}, not with torch.save."
        ) from error
    return SourceModel(program.module(check_guards=False), inputs, bounds=_bounds(program))


def _read(archive: zipfile.ZipFile) -> tuple[Any, tuple[Any, ...]]:
    members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
    if "models/model.json" not in members:
        raise ValueError("it holds no graph")
    if sum(m.file_size for m in members.values()) > MAX_UNPACKED_BYTES or any(
        member.file_size > MAX_GRAPH_BYTES for name, member in members.items() if name.endswith(".json")
    ):
        raise ValueError(
            f"it is over the limit of {MAX_UNPACKED_BYTES >> 30} GiB, or {MAX_GRAPH_BYTES >> 20} MiB of graph"
        )

    def read(name: str) -> bytes:
        return archive.read(members[name])

    graph = json.loads(read("models/model.json"))
    graph["guards_code"], graph["verifiers"], graph["torch_version"] = [], ["TRAINING"], ""
    module = graph["graph_module"]
    module["module_call_graph"], module["treespec_namedtuple_fields"] = [], {}
    _vet(graph)
    module["module_call_graph"] = [_flat_call(module["signature"])]
    weights, constants = (_tensors(read, kind) for kind in ("weights", "constants"))
    stored = serialize._dict_to_dataclass(schema.ExportedProgram, graph)
    program = serialize.ExportedProgramDeserializer().deserialize(stored, weights, constants, None)
    return program, _example_inputs(program, read("data/sample_inputs/model.pt"))


def _example_inputs(program: Any, saved: bytes) -> tuple[Any, ...]:
    """Their structure is a pickle. The graph has their shapes, and their bytes lie beside the pickle, in order."""
    storages = {}
    if saved:
        with zipfile.ZipFile(io.BytesIO(saved)) as inner:
            storages = {name.partition("/data/")[2]: inner.read(name) for name in inner.namelist() if "/data/" in name}
    specs = zip(program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True)
    values = [node.meta["val"] for spec, node in specs if spec.kind == InputKind.USER_INPUT]
    tensors = [value for value in values if torch.is_tensor(value)]
    if len(storages) != len(tensors):  # Some share their bytes, and only the pickle says how.
        storages = {}
    saved_bytes = (storages.get(str(index), b"") for index in range(len(tensors)))
    return tuple(_example(value, next(saved_bytes)) if torch.is_tensor(value) else _hint(value) for value in values)


def _example(declared: Any, data: bytes) -> Any:
    shape, strides = (list(map(_hint, sizes)) for sizes in (declared.shape, declared.stride()))
    tensor = torch.empty_strided(shape, strides, dtype=declared.dtype)
    if data and len(data) == tensor.untyped_storage().nbytes():
        return torch.frombuffer(bytearray(data), dtype=declared.dtype).as_strided(shape, strides)
    tensor = torch.zeros(shape, dtype=declared.dtype)
    return tensor.normal_(generator=torch.Generator().manual_seed(0)) if tensor.is_floating_point() else tensor


def _hint(value: Any) -> Any:
    return value.node.hint if isinstance(value, torch.SymInt) else value


def _tensors(read: Any, kind: str) -> dict[str, Any]:
    tensors, storages = {}, {}
    for name, entry in json.loads(read(f"data/{kind}/model_{kind}_config.json"))["config"].items():
        _vet(name, "parameter_name")
        if entry["use_pickle"]:
            raise _UnsafeError(f"a pickle for {name}")
        meta, file = serialize._dict_to_dataclass(schema.TensorMeta, entry["tensor_meta"]), entry["path_name"]
        dtype, shape = serialize.deserialize_scalar_type(meta.dtype), serialize.deserialize_size(meta.sizes)
        if file not in storages:
            storages[file] = bytearray(read(f"data/{kind}/{file}"))
        tensor = torch.zeros(shape, dtype=dtype) if 0 in shape else torch.frombuffer(storages[file], dtype=dtype)
        tensor = tensor.as_strided(shape, serialize.deserialize_stride(meta.strides), meta.storage_offset.as_int)
        tensors[name] = torch.nn.Parameter(tensor, requires_grad=False) if entry["is_param"] else tensor
    return tensors


def _vet(value: Any, key: str = "", in_node: bool = False) -> None:
    """Leaves no text but plain names, known operators, arithmetic on sizes, and operators' own arguments."""
    if isinstance(value, dict):
        if key == "metadata":
            for name in set(value) - set(_KEPT_METADATA):
                del value[name]
            return
        for name, item in value.items():
            _vet(name)
            _vet(item, name, in_node or name == "nodes")
    elif isinstance(value, list):
        for item in value:
            _vet(item, key, in_node)
    elif not isinstance(value, str) or (in_node and key in ("as_string", "as_strings")):
        return
    elif key in ("target", "as_operator"):
        if not _OPERATOR.fullmatch(value):
            raise _UnsafeError(f"a call to {value[:80]!r}")
    elif key == "expr_str":
        if not _is_arithmetic(ast.parse(value, mode="eval").body):
            raise _UnsafeError(f"the size expression {value[:80]!r}")
    elif not (_WEIGHT_NAME if key in _WEIGHT_KEYS else _NAME).fullmatch(value):
        raise _UnsafeError(f"the name {value[:80]!r}")


def _is_arithmetic(node: ast.expr) -> bool:
    match node:
        case ast.Constant(str(text)):  # sympy evaluates the text that its functions are given.
            return bool(re.fullmatch(r"[a-z]{1,3}\d+|-?[\d.]+(e[+-]?\d+)?", text))
        case ast.Constant() | ast.Name("true" | "false" | "oo"):
            return True
        case ast.UnaryOp(ast.USub(), operand):
            return _is_arithmetic(operand)
        case ast.Call(ast.Name(function), args, keywords) if function in _SIZE_FUNCTIONS:
            return all(map(_is_arithmetic, [*args, *(keyword.value for keyword in keywords)]))
    return False


def _flat_call(signature: dict[str, Any]) -> dict[str, Any]:
    """ExecuTorch flattens arguments and results anyway, so the stored convention isn't needed."""
    given = [spec.get("user_input") or spec.get("constant_input") for spec in signature["input_specs"]]
    names = [spec.get("arg", {}).get("as_tensor", {}).get("name") for spec in given if spec]
    # They become parameters in Python source. _vet has let through only words, which may still be keywords.
    names = [
        name if name and name.isidentifier() and not iskeyword(name) else f"arg_{i}" for i, name in enumerate(names)
    ]
    outputs = sum("user_output" in spec for spec in signature["output_specs"])
    takes = pytree.treespec_dumps(pytree.tree_structure(((0,) * len(names), {})))
    gives = pytree.treespec_dumps(pytree.tree_structure((0,) * outputs))
    call = {"inputs": [], "outputs": [], "in_spec": takes, "out_spec": gives, "forward_arg_names": names}
    return {"fqn": "", "signature": call}


def _bounds(program: Any) -> dict[tuple[int, int], int | None]:
    names = program.graph_signature.user_inputs
    values = [node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in names]
    bounds = {}
    for i, tensor in enumerate(filter(torch.is_tensor, values)):
        for axis, size in enumerate(tensor.shape):
            if isinstance(size, torch.SymInt):
                upper = program.range_constraints[size.node.expr].upper
                bounds[i, axis] = int(upper) if upper.is_Integer else None
    return bounds
