"""Whether the gate fails broken quantized models, and passes sound ones.

`python benchmarks/gates.py` builds small ONNX models, each with one sound and several broken quantized forms.
`python benchmarks/gates.py BASE NEW SAMPLES ...` checks real models that are known to be sound, three paths to each.
It exits with 1 if a broken model passes, or a sound one doesn't.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

from fairlap import compare

RANDOM = np.random.default_rng(0)
WIDTH = 32


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def rounded(source, target, step):
    """Returns the lines that take a tensor through int8."""
    return f"""step_{target} = Constant<value = float {{{step:.8f}}}>()
        q_{target} = QuantizeLinear({source}, step_{target}, zero)
        {target} = DequantizeLinear(q_{target}, step_{target}, zero)"""


def write(path, head, weights, steps=(None, None), output="float"):
    """A linear layer and a head. `steps` are those of the rounding before and after the layer."""
    before, after = (
        rounded(source, target, step) if step else f"{target} = Identity({source})"
        for source, target, step in zip("xm", "rh", steps, strict=True)
    )
    model = parser.parse_model(f"""<ir_version: 9, opset_import: ["": 17]>
        main (float[1, {WIDTH}] x) => ({output}[1, {weights["w"].shape[1]}] y) <int8 zero = {{0}}> {{
        {before}\nm = MatMul(r, w)\n{after}\n{head} }}""")
    model.graph.initializer.extend(numpy_helper.from_array(np.float32(v), name) for name, v in weights.items())
    onnx.save(model, path)
    return path


def families():
    """Yields a name, a head, its weights, its output's type, and for each fault what it changes."""

    def layer(size, gain=1.0):
        return normal(WIDTH, size) * gain / np.sqrt(WIDTH)

    def without(values, columns):
        return values * ~np.isin(np.arange(values.shape[1]), columns)

    w = layer(1000)
    faults = {
        "classes in reverse order": {"w": w[:, ::-1]},
        "the largest logits clipped": {"steps": (4 / 127, 2 / 127)},
        "steps too coarse": {"steps": (2, None)},
    }
    yield "log-probabilities", "y = LogSoftmax(h)", {"w": w}, "float", faults
    w = layer(384)
    faults = {
        "three dead channels": {"w": without(w, [5, 99, 300])},
        "two channels swapped": {"w": w[:, [1, 0, *range(2, 384)]]},
        "one quiet sample in 100 lost": {"gains": [1] * 57 + [0.003] + [1] * 42},
    }
    yield "embedding", "y = Identity(h)", {"w": w}, "float", faults
    w, offset = layer(3) * [1, 1, 0.3], [1000, -400, 50]
    faults = {"the offset alone": {"steps": (4 / 127, 16)}, "one sign flipped": {"w": w * [1, 1, -1]}}
    yield "regression", "y = Add(h, b)", {"w": w, "b": offset}, "float", faults
    w = layer(20)
    faults = {"one label never fires": {"w": without(w, [4])}, "a wrong zero point": {"b": -5}}
    yield "multi-label", "a = Mul(h, g)\ns = Add(a, b)\ny = Sigmoid(s)", {"w": w, "g": 3, "b": -3}, "float", faults
    size = np.repeat([640.0, 1.0], [40, 60])
    head = "s = Add(h, b)\np = Sigmoid(s)\nall = Mul(p, size)\n"
    faults = {
        "scores on the boxes' scale": {"head": head + rounded("all", "y", 640 / 127)},
        "scores halved": {"size": np.repeat([640.0, 0.5], [40, 60])},
    }
    yield "detector", head + "y = Identity(all)", {"w": layer(100), "b": -0.5, "size": size}, "float", faults
    faults = {"foreground never found": {"steps": (4 / 127, 1 / 127)}, "foreground shrunk": {"level": 2}}
    yield "mask", "y = Greater(h, level)", {"w": layer(1024), "level": 1.5}, "bool", faults


def write_samples(folder, gains):
    folder.mkdir()
    for index, gain in enumerate(gains):
        np.save(folder / f"{index}.npy", normal(1, WIDTH) * np.float32(gain))
    return folder


def made_pairs(scratch):
    """Yields a name, whether the new model is sound, and the three paths."""
    for family, head, weights, output, faults in families():
        base = write(scratch / f"{family}.onnx", head, weights, output=output)
        for place, (name, changes) in enumerate({"sound": {}, **faults}.items()):
            changed = {key: changes.get(key, values) for key, values in weights.items()}
            steps = changes.get("steps", (4 / 127, 6 / 127))
            new = write(scratch / f"{family}-{place}.onnx", changes.get("head", head), changed, steps, output)
            samples = write_samples(scratch / f"{family}-{place}", changes.get("gains", [1] * 50))
            yield f"{family}: {name}", not changes, base, new, samples


def main(paths):
    if len(paths) % 3:
        sys.exit(__doc__)
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        real = [(Path(paths[i + 1]).name, True, *paths[i : i + 3]) for i in range(0, len(paths), 3)]
        for name, sound, base, new, samples in real or made_pairs(Path(scratch)):
            record = Path(scratch, "result.fairlap")
            result = compare(base, new, inputs=[samples], gate="500%", time=0.1, threads=1, save=record)
            (check,) = (each for each in result.gate if each.check == "outputs")
            output = result.cases[-1].outputs[0]
            missed += (check.result == "pass") != sound
            ratios = " ".join(f"{ratio or 0:5.1f} dB" for ratio in (output.sqnr_db, output.centered_db))
            print(f"{name:48} {check.result:9} {ratios}  {check.reason.partition(': ')[2][:90]}", flush=True)
    print(f"{missed} wrong")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
