"""ONNX models whose answers a test sets through their inputs, so that every right value is known."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")


def linear(path, weights, outputs=1):
    """Each output is the input, of [1, rows], times the weights."""
    weights, helper = np.asarray(weights, np.float32), onnx.helper
    names = [f"y{place}" for place in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "weights"], [name]) for name in names],
        "graph",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, len(weights)])],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, weights.shape[1]]) for name in names],
        [onnx.numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def two_classifiers(folder, count=400, lost=12, gained=2, wrong=40, classes=8):
    """Writes base.onnx, new.onnx and data.npz. Each model reads its answer from one half of the input.

    The first rows are lost, and all are of class 3. Those that are gained come next, and then those that both miss.
    """
    labels = np.where(np.arange(count) < lost, 3, np.arange(count) % classes)
    rows, missed = np.arange(count), (labels + 1) % classes
    base = np.where((lost <= rows) & (rows < lost + gained + wrong), missed, labels)
    new = np.where((rows < lost) | ((lost + gained <= rows) & (rows < lost + gained + wrong)), missed, labels)
    eye = np.eye(classes, dtype=np.float32)
    np.savez(folder / "data.npz", x=np.hstack([eye[base], eye[new]]), label=labels)
    linear(folder / "base.onnx", np.vstack([eye, 0 * eye]))
    linear(folder / "new.onnx", np.vstack([0 * eye, eye]))
    return labels, base, new
