"""Whether `tune` finds what it should, in its time. Each part starts with an empty cache of variants.

python benchmarks/tune.py text --sst2 sst2-dev.tsv --old OLD.pte   (10 minutes)
python benchmarks/tune.py pictures --pictures FOLDER [--models NAME...]   (20 minutes a model)
python benchmarks/tune.py planted [--depths N...]                (3 minutes a depth)
python benchmarks/tune.py nncf --nncf PYTHON                     (PYTHON has nncf, onnx and onnxruntime)
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

import fairlap
from fairlap.tuning import workshop

TESTS = Path(__file__).parents[1] / "tests" / "tuning"
FORMATS = ("executorch", "onnx", "litert")
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PICTURE_MODELS = ["timm/resnet18.a1_in1k", "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"]
DEPTH, WIDTH, SIDE = 16, 64, 32  # Of the network with a planted layer.


def row(title, found, target, met):
    print(f"| {title} | {found} | {target} | {'met' if met else 'MISSED'} |", flush=True)
    return met


def tuned(source, data, scratch, **options):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with patch.object(workshop, "cache_folder", lambda: folder / "cache"):
        result = fairlap.tune(source, folder, data=data, max_drop="1%", save=folder / "record.fairlap", **options)
    print(result, file=sys.stderr, flush=True)
    return result, result.duration / 1e9


def latencies(paths, threads, scratch):
    """Returns each model's latency, from one interleaved measurement on the first one's example."""
    options = {"threads": threads, "time": 3 * len(paths), "tolerance": "off", "save": scratch / "record.fairlap"}
    return [case.metrics["latency"].value for case in fairlap.compare(*paths, **options).cases]


def text(arguments, scratch):
    result, seconds = tuned(DISTILBERT, arguments.sst2, scratch)
    before, after = latencies([arguments.old, result.winner.path], result.winner.threads, scratch)
    found = f"{before / after:.1f} times as fast, in {seconds:.0f} s: {result.winner.label}"
    yield row("DistilBERT on SST-2", found, "3 times, in 600 s", before / after >= 3 and seconds <= 600)


def pictures(arguments, scratch):
    for name in arguments.models:
        result, seconds = tuned(name, arguments.pictures, scratch, time=arguments.time)
        folder, threads = Path(tempfile.mkdtemp(dir=scratch)), result.winner.threads
        models = [fairlap.export(name, folder).model]
        for to in FORMATS:
            for options in (
                {"quantize": "int8", "data": arguments.pictures, "limit": 64},
                {"quantize": "int8-dynamic"},
            ):
                with suppress(fairlap.FairlapError):
                    models.append(fairlap.export(name, folder, to=to, **options).model)
        own, *others = latencies([result.winner.path, *models], threads, scratch)
        faster = [(latency, model) for latency, model in zip(others, models, strict=True) if latency < 0.97 * own]
        rivals = []
        if faster:  # Only these need a score.
            paths = [models[0], *(model for _, model in faster)]
            cases = fairlap.eval(
                *paths, data=arguments.pictures, threads=threads, save=scratch / "record.fairlap"
            ).cases
            plain, *scores = (case.metrics["accuracy"].value for case in cases)
            rivals = [(*each, plain - score) for each, score in zip(faster, scores, strict=True)]
        found = f"{own / 1e6:.1f} ms in {seconds:.0f} s: {result.winner.label}. Faster: " + (
            ", ".join(f"{Path(m).name} ({t / 1e6:.1f} ms, loses {100 * loss:.1f})" for t, m, loss in rivals) or "none"
        )
        yield row(
            name, found, "No uniform variant is faster within 1 point", all(loss > 0.01001 for *_, loss in rivals)
        )


def plant(depth, by, scratch):
    """Returns the source of a network with that layer ruined, and the file of its samples."""
    sys.path.append(str(TESTS))
    import planted

    source, data = scratch / f"planted_{by}_{depth}.py", scratch / "samples.npz"
    call = f"planted.network({depth}, {DEPTH}, {WIDTH}, {SIDE}, {by!r})"
    source.write_text(f"import sys\nsys.path.append({str(TESTS)!r})\nimport planted\ndef build(): return {call}\n")
    np.savez(data, **dict(zip(("x", "label"), planted.samples(1000, SIDE), strict=True)))
    return f"{source}:build", data


def planted(arguments, scratch):
    for place, depth in enumerate(arguments.depths):
        by = ("weights", "activations")[place % 2]
        source, data = plant(depth, by, scratch)
        result, seconds = tuned(source, data, scratch)
        winner, folder = result.winner, Path(tempfile.mkdtemp(dir=scratch))
        plain = fairlap.export(source, folder).model
        full = fairlap.export(source, folder, to=winner.variant.to, quantize="int8", data=data, limit=64).model
        slow, own, fast = latencies([plain, winner.path, full], winner.threads, scratch)
        gain, kept = (slow - own) / (slow - fast), winner.variant.keep_float
        found = f"Keeps {', '.join(kept)}, with {gain:.0%} of the gain, in {seconds:.0f} s"
        met = f"layers.{depth}" in kept and gain >= 0.8 and seconds < 300
        yield row(f"Layer {depth} of {DEPTH}, ruined by its {by}", found, "That layer, 80%, 300 s", met)


def nncf(arguments, scratch):
    source, data = plant(arguments.depths[0], "weights", scratch)
    result, seconds = tuned(source, data, scratch, to="onnx", threads=1)
    plain, theirs = fairlap.export(source, scratch, to="onnx").model, scratch / "nncf.onnx"
    began = time.monotonic()  # NNCF is given the float ONNX model, which `tune` has to make.
    subprocess.run([arguments.nncf, Path(__file__).with_name("nncf_peer.py"), plain, data, "0.01", theirs], check=True)
    peer = time.monotonic() - began
    own, other = latencies([result.winner.path, theirs], 1, scratch)
    yield row("Time against NNCF", f"{seconds:.0f} s against {peer:.0f} s", "Half", seconds <= peer / 2)
    yield row(
        "The winner against NNCF's", f"{own / 1e6:.2f} ms against {other / 1e6:.2f} ms", "No slower", own <= other
    )


def main(scratch):
    parts = {part.__name__: part for part in (text, pictures, planted, nncf)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--sst2", type=Path, help="the Stanford Sentiment Treebank's validation sentences")
    parser.add_argument("--old", type=Path, help="DistilBERT as fairlap 0.2.0 exports it with no options")
    parser.add_argument("--pictures", type=Path, help="ImageNet pictures, with a folder for each class")
    parser.add_argument("--models", nargs="+", default=PICTURE_MODELS)
    parser.add_argument("--time", type=float, help="for each search in `pictures`")
    parser.add_argument("--depths", nargs="+", type=int, default=[8, 2, 15])
    parser.add_argument("--nncf", type=Path, metavar="PYTHON")
    arguments = parser.parse_args()
    print("| Work | Found | Target | |")
    return all([met for part in arguments.parts for met in parts[part](arguments, scratch)])  # noqa: C419


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
