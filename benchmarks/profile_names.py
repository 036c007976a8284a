"""How much of XNNPACK's time gets a module, and whether it is the right one.

Run from the checkout:
    python benchmarks/profile_names.py MODEL.pte...   The share with a module, for models from `fairlap export`.
    python benchmarks/profile_names.py                Plants heavy layers in torchvision's architectures.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

TARGET = 0.95
PLANTED = 3  # In each model: one in each third of its depth, each with twice the work of the one before.
ARCHITECTURES = [
    ("googlenet", "fp32", {"aux_logits": False, "init_weights": False}),
    ("shufflenet_v2_x0_5", "fp32", {}),
    ("efficientnet_b0", "fp32", {}),
    ("regnet_y_400mf", "int8", {}),
    ("mnasnet0_5", "int8", {}),
    ("convnext_tiny", "dynamic", {}),
]


def profile(model, folder):
    options = ["--threads", "1", "--time", "2", "--json", "--save", Path(folder, "profile.fairlap")]
    done = subprocess.run([sys.executable, "-m", "fairlap", "profile", model, *options], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout)["cases"][0]["operators"]


def named_share(operators):
    inside = [o for o in operators if o.get("backend") == "XnnpackBackend" and "conversion" not in o]
    return sum(o["time"] for o in inside if "module" in o) / sum(o["time"] for o in inside)


def find_planted(name, precision, options, folder):
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "profiling"))
    import planting
    import torch
    import torchvision

    model, inputs = torchvision.models.get_model(name, **options).eval(), (torch.randn(1, 3, 128, 128),)
    work, chance = planting.operations(model, inputs), random.Random(name)
    most = max(work.values())
    # Those that use each weight many times, so that the planted model stays small.
    modules = {path: model.get_submodule(path) for path in work if work[path] > most / 50}
    layers = [p for p, m in modules.items() if getattr(m, "groups", 1) == 1 and work[p] >= 128 * m.weight.numel()]
    planted = [
        chance.choice(layers[n * len(layers) // PLANTED : (n + 1) * len(layers) // PLANTED]) for n in range(PLANTED)
    ]
    chance.shuffle(planted)
    for rank, path in enumerate(planted):
        planting.plant(model, path, round(6 * 2**rank * most / work[path]))
    work = planting.operations(model, inputs)
    planting.export(Path(folder, "planted.pte"), model, inputs, precision)

    operators = profile(Path(folder, "planted.pte"), folder)
    # Among their like: ConvNeXt's 7×7 depthwise layers stay fp32, and outlast int8 ones with 100 times their work.
    grouped = {path for path in work if getattr(model.get_submodule(path), "groups", 1) > 1}
    slowest = [o.get("module") for o in operators if "operations" in o and o.get("module") not in grouped][:PLANTED]
    counted = Counter()
    for operator in operators:
        counted[operator.get("module")] += operator.get("operations", 0)
    found, agree = len(set(slowest) & set(planted)), sum(counted[path] == work[path] for path in work)
    print(
        f"{name:20}{precision:9}found {found} of {PLANTED}; work is PyTorch's for {agree} of {len(work)} layers; "
        f"{named_share(operators):.1%} named",
        flush=True,
    )
    return found == PLANTED and agree == len(work)


def main():
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        for model in sys.argv[1:]:
            share = named_share(profile(model, folder))
            print(f"{Path(model).name:32}{share:.1%} named", flush=True)
            passed.append(share >= TARGET)
        if not passed:
            passed = [find_planted(*architecture, folder) for architecture in ARCHITECTURES]
    sys.exit(0 if all(passed) else "A target was missed")


if __name__ == "__main__":
    main()
