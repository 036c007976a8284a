"""The native runner on ExecuTorch's real Arm kernels: its protocol, its outputs and its operators' names."""

import json
from collections import Counter

import cores
import numpy as np
import pytest
from conformance import Conformance, Specimen, prepare
from devices.moments import shorten
from safetensors.numpy import load_file

from fairlap.benchmark import measuring
from fairlap.profiling import measuring as tracing
from fairlap.runtimes.target import Target

pytestmark = pytest.mark.arm
FLOAT = ["resnet", "transformer"]
QUANTIZED = ["mobilenet-int8", "transformer-int8", "transformer-4bit"]
# The kernels that the products must run as, so that no core's tests pass on the kernels of a lesser one.
KERNELS = {
    ("plain", "transformer-int8"): "QD8, F32, QC8W",
    ("plain", "transformer-4bit"): "QD8, F32, QB4W",
    ("dotprod", "transformer-int8"): "QP8, F32, QC8W",
    ("dotprod", "transformer-4bit"): "QP8, F32, QB4W",
    ("i8mm", "transformer-4bit"): "QP8, F32, QB4W",
    ("sme", "resnet"): "PF32",
    ("sme", "transformer"): "PF32",
    ("sme", "mobilenet-int8"): "PQS8",
}


@pytest.fixture(scope="module")
def models():
    return cores.models()


@pytest.fixture(params=cores.CORES)
def core(request):
    return request.param


def decibels(right, actual):
    return 10 * np.log10(np.sum(right.astype(float) ** 2) / np.sum((right - actual).astype(float) ** 2))


class TestProtocol(Conformance):
    @pytest.fixture
    def specimen(self, zoo):
        """The smallest model, because an inference has to fit well within a period."""
        return Specimen(zoo / "mlp.pte", *(load_file(zoo / f"mlp.{side}.safetensors")["0"] for side in ("in", "out")))

    @pytest.fixture
    def runner(self, specimen, monkeypatch):
        options = cores.use(next(reversed(cores.CORES)), monkeypatch)
        return prepare(Target(specimen.model, install=options[-1] if options else None))


@pytest.mark.parametrize("name", FLOAT + QUANTIZED)
def test_outputs_are_pytorchs(fairlap, models, core, name, monkeypatch):
    on = cores.use(core, monkeypatch)
    if "int8" in name and not cores.multiplies_rightly(core):
        pytest.xfail("this QEMU gets SMOPA wrong")
    shorten(monkeypatch, rounds=1)
    files = "--input", models / f"{name}.in.npy", "--save-outputs", "out.npy"
    assert fairlap("run", models / f"{name}.pte", *on, *files, "--threads", 1, "--time", 0.001).exit_code == 0
    actual, right, unquantized = np.load("out.npy"), *(np.load(models / f"{name}.{x}.npy") for x in ("out", "float"))
    if name in FLOAT:
        assert decibels(right, actual) > 100
    else:
        # Kernels round differently from PyTorch's quantized model, but they lose no more than it does.
        assert decibels(unquantized, actual) > decibels(unquantized, right) - 3 > 15


@pytest.mark.parametrize("name", FLOAT + QUANTIZED)
def test_operators_have_the_right_modules(fairlap, models, core, name, monkeypatch):
    def untimed(subjects, _device, record, *_):
        record.header.cases += [subject.case for subject in subjects]

    monkeypatch.setattr(measuring, "run_rounds", untimed)
    monkeypatch.setattr(tracing, "_plan", lambda *_: (1, 7))
    outcome = fairlap("profile", models / f"{name}.pte", *cores.use(core, monkeypatch), "--threads", 1, "--json")
    assert not {"no-modules", "unmatched-operators"} & set(outcome.warnings)
    inside = [each for each in outcome.case["operators"] if each.get("backend") == "XnnpackBackend"]
    facts = json.loads((models / f"{name}.json").read_text())

    # The clock is the witness: the layers that were made heavy are the slowest.
    products = [each for each in inside if "operations" in each]
    assert {each["module"] for each in products[:2]} == set(facts["planted"])
    assert any(KERNELS.get((core, name), "") in each["kernel"] for each in products[:2])
    work = Counter()
    for each in products:
        work[each.get("module")] += each["operations"]
    assert {module: work[module] for module in facts["operations"]} == facts["operations"]

    # The planted layers would make any share look good, and conversions belong to no module.
    rest = [each for each in inside if each.get("module") not in facts["planted"] and "conversion" not in each]
    assert [each["kernel"] for each in rest if "module" not in each] == []
