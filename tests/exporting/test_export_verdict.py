"""Which differences from PyTorch stop an export, and which are quantization's own."""

import msgspec
import pytest
from conftest import strict_json

from fairlap.exporting.analysis import export_warnings, find_fault
from fairlap.exporting.job import ExportDone
from fairlap.reports import OutputReport

pytestmark = pytest.mark.export


def output(sqnr_db, result, tolerance_db=15.0, **more):
    facts = {"dtype": "float32", "shape": (1000,), "against": "expected"}
    return OutputReport(sqnr_db=sqnr_db, result=result, tolerance_db=tolerance_db, **facts | more)


@pytest.mark.parametrize(
    ("runtime", "simulated", "fault", "warnings"),
    [
        (output(30, "pass"), 31, None, []),
        (output(16, "undecided"), 16, None, []),
        (output(2, "fail"), 3, None, ["quantization-hurt"]),
        (output(30, "undecided", broken=("1 of 84 parts broke",)), 30, None, ["quantization-hurt"]),
        (output(2, "undecided", random=True), 2, "is random", None),
        (output(10, "undecided"), 30, "simulation of the quantized model gives 30.0 dB", None),
        (output(14.4, "undecided"), 20.7, "gives 20.7 dB", None),
        (output(14.4, "undecided", shape=(1, 2)), 20.7, None, ["lowering-unproven"]),
        (output(14.4, "undecided", shape=(1, 2)), 16, None, ["quantization-hurt"]),
        (output(0, "fail", shape=(1, 2)), 45, "gives 45.0 dB", None),
        (output(-20, "fail", shape=(1,)), 45, "gives 45.0 dB", None),
        (output(10, "undecided", shape=(1,)), 45, None, ["lowering-unproven"]),
        (output(10, "undecided", shape=(1, 10)), 20, "gives 20.0 dB", None),
        (output(None, "fail", mismatch="3 of its values are NaN"), 30, "NaN", None),
    ],
)
def test_a_quantized_model_is_held_to_its_simulation(runtime, simulated, fault, warnings):
    done = ExportDone(name="m", quantize="int8-dynamic", simulated=[[simulated]])
    found = find_fault([[runtime]], done)
    if fault:
        assert fault in found
    else:
        report = strict_json(msgspec.json.encode({"warnings": export_warnings([[runtime]], done)}))
        assert (found, [warning["code"] for warning in report["warnings"]]) == (None, warnings)


def test_a_float_model_that_is_wrong_only_at_its_bounds_fails():
    trials = [[output(120, "pass", 80.0)], [output(20, "fail", 80.0)]]
    assert "dynamic axes at their bounds" in find_fault(trials, ExportDone(name="m", quantize=None))


@pytest.mark.parametrize("float_is_right", [False, True])
def test_without_a_simulation_only_a_right_float_model_excuses_noise(float_is_right):
    done = ExportDone(name="m", quantize="int8")
    assert (find_fault([[output(2, "fail")]], done, float_is_right) is None) == float_is_right
    assert "NaN" in find_fault([[output(None, "fail", mismatch="3 of its values are NaN")]], done, float_is_right)
