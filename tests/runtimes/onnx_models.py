"""Small ONNX models, written with the official package."""

import conv_net
import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
node = onnx.helper.make_node

TABLE = np.arange(200, dtype=np.float32).reshape(50, 4) / 100


def value(name, dtype, shape):
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.helper.make_tensor_value_info(name, kind, shape)


def graph(nodes, inputs, outputs, **constants):
    tensors = [onnx.numpy_helper.from_array(np.asarray(values), name) for name, values in constants.items()]
    return onnx.helper.make_graph(nodes, "graph", inputs, outputs, tensors)


def save(path, graph, **options):
    operator_sets = [onnx.helper.make_opsetid(*each) for each in (("", 17), ("ai.onnx.ml", 3), ("mine", 1))]
    onnx.save(onnx.helper.make_model(graph, ir_version=9, opset_imports=operator_sets), path, **options)
    return path


def unary(op, dtype="float32", shape=(4,), **attributes):
    return graph([node(op, ["x"], ["y"], **attributes)], [value("x", dtype, shape)], [value("y", dtype, shape)])


def net(dense=conv_net.DENSE):
    nodes = [
        node("Conv", ["image", "kernel", "bias"], ["sums"], "conv"),
        node("Relu", ["sums"], ["features"], "relu"),
        node("ReduceMean", ["features"], ["means"], "mean", axes=[2, 3], keepdims=0),
        node("Gemm", ["means", "dense"], ["scores"], "dense", transB=1),
    ]
    outputs = [value("scores", "float32", ["batch", 10]), value("features", "float32", ["batch", 8, 8, 8])]
    image = value("image", "float32", ["batch", 3, 10, 10])
    return graph(nodes, [image], outputs, kernel=conv_net.KERNEL, bias=conv_net.BIAS, dense=dense)


def text():
    nodes = [
        node("Identity", ["ids"], ["same_ids"]),
        node("Gather", ["table", "same_ids"], ["rows"]),
        node("Cast", ["mask"], ["weights"], to=onnx.TensorProto.FLOAT),
        node("Einsum", ["rows", "weights"], ["y"], equation="bsd,bs->bsd"),
    ]
    inputs = [value(name, "int64", ["batch", "sequence"]) for name in ("ids", "mask")]
    return graph(nodes, inputs, [value("y", "float32", ["batch", "sequence", 4])], table=TABLE)


def branching(depth):
    """Ifs inside one another, around one Neg."""
    inner = graph([node("Neg", ["x"], ["y0"], "neg")], [], [value("y0", "float32", [4])])
    for level in range(1, depth + 1):
        other = graph([node("Abs", ["x"], [f"z{level}"])], [], [value(f"z{level}", "float32", [4])])
        choice = node("If", ["flag"], [f"y{level}"], then_branch=inner, else_branch=other)
        inner = graph([choice], [], [value(f"y{level}", "float32", [4])])
    inner.input.extend([value("x", "float32", [4]), value("flag", "bool", [])])
    return inner
