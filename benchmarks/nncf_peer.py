"""NNCF's accuracy-aware quantization of an ONNX classifier, for benchmarks/tune.py, which runs it in NNCF's Python.

`python nncf_peer.py FLOAT.onnx SAMPLES.npz MAX_DROP OUT.onnx` takes NNCF's defaults for all else.
"""

import sys

import nncf
import numpy as np
import onnx
import onnxruntime

source, samples, drop, output = sys.argv[1:]
model, arrays = onnx.load(source), np.load(samples)
name = model.graph.input[0].name
items = list(zip(arrays["x"], arrays["label"], strict=True))


def validate(candidate, chosen):
    session = onnxruntime.InferenceSession(candidate.SerializeToString())
    right = [float(session.run(None, {name: x[None]})[0].argmax() == label) for x, label in chosen]
    return float(np.mean(right)), right


data = nncf.Dataset(items, lambda item: {name: item[0][None]})
onnx.save(nncf.quantize_with_accuracy_control(model, data, data, validate, max_drop=float(drop)), output)
