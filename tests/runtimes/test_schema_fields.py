"""The field names in the binary readers are those of the runtimes' own schemas, at the same places."""

import inspect
import re
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairlap.runtimes.executorch.formats import etdump_schema, pte_schema, xnnpack_schema
from fairlap.runtimes.litert import tflite_schema
from fairlap.runtimes.onnx import graph_schema


def declared(module):
    tables = {name: vars(table) for name, table in vars(module).items() if isinstance(table, SimpleNamespace)}
    return {(name, field, place) for name, table in tables.items() for field, place in table.items()}


def places_in(text):
    """Yields the fields of each table in a .fbs file, where a union takes two places, and the members of each union."""
    text = re.sub(r"//.*", "", text)
    unions = dict(re.findall(r"union (\w+) \{(.*?)\}", text, re.S))
    for name, body in unions.items():
        yield from ((name, member.strip(), code) for code, member in enumerate(body.split(","), 1))
    for name, body in re.findall(r"table _?(\w+) \{(.*?)\}", text, re.S):
        fields = []
        for field, kind in re.findall(r"(\w+)\s*:\s*([^;]+);", body):
            fields += [f"{field}_type", field] if kind in unions else [field]
        yield from ((name, field, place) for place, field in enumerate(fields))


@pytest.mark.parametrize(
    ("module", "patterns"),
    [
        (pte_schema, ["exir/**/program.fbs", "extension/**/flat_tensor.fbs"]),
        (xnnpack_schema, ["backends/xnnpack/**/schema.fbs"]),
        (etdump_schema, ["devtools/**/etdump_schema_flatcc.fbs"]),
    ],
)
def test_executorch(module, patterns):
    folder = Path(find_spec("executorch").submodule_search_locations[0])
    files = [file for pattern in patterns for file in folder.glob(pattern)]
    assert declared(module) <= {place for file in files for place in places_in(file.read_text(encoding="utf-8"))}


def test_litert():
    generated = pytest.importorskip("ai_edge_litert.schema_py_generated")
    for table, field, place in declared(tflite_schema):
        add = getattr(generated, f"{table}Add{field.title().replace('_', '')}")
        assert f"Slot({place}," in inspect.getsource(add), (table, field)


def test_onnx():
    onnx = pytest.importorskip("onnx")
    nested = {"Tensor": onnx.TypeProto, "Dimension": onnx.TensorShapeProto}
    for message, field, number in declared(graph_schema):
        assert getattr(nested.get(message, onnx), message).DESCRIPTOR.fields_by_name[field].number == number
