import conv_net
import litert_models
import onnx_models
import pytest

pytestmark = [pytest.mark.litert, pytest.mark.onnx]
QUICK = ("--time", "0.01", "--threads", "1")


@pytest.mark.parametrize(("dense", "result"), [(conv_net.DENSE, "pass"), (-conv_net.DENSE, "fail")])
def test_a_model_takes_the_generated_inputs_of_another_runtimes_record(fairlap, tmp_path, monkeypatch, dense, result):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # Each launch starts a Python.
    fairlap("run", onnx_models.save("net.onnx", onnx_models.net(dense)), *QUICK, "--seed", "3", "--save", "old")
    model = litert_models.net().save(tmp_path / "net.tflite")
    outcome = fairlap("compare", "old", model, *QUICK, "--gate", "5%", "--json")
    checks = {check["check"]: check["result"] for check in outcome.json["gate"]}
    assert outcome.case["inputs"]["transposed"] and checks["outputs"] == result and "settings" not in checks
    # Inputs that the record didn't have leave the outputs unchecked.
    outcome = fairlap("compare", "old", model, *QUICK, "--input", "ones", "--gate", "90000%", "--json")
    assert outcome.exit_code == 4 and "outputs-unchecked" in outcome.warnings
