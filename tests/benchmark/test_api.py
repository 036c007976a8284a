import html
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fairlap as api


@pytest.fixture(autouse=True)
def in_an_empty_folder(fairlap):
    pass


def test_a_result_is_what_the_command_prints(fairlap, zoo):
    result = api.compare(zoo / "cnn.pte", zoo / "cnn_int8.pte", threads=1, time=0.05, gate="1000000%", save="r")
    assert json.loads(result.to_json()) == fairlap("report", "r", "--json").json
    assert f"{result}\n" == fairlap("report", "r").stdout
    assert f"{result.to_markdown()}\n" == fairlap("report", "r", "--markdown").stdout
    assert result == api.report("r") and result.exit_code == 0
    assert html.escape(result.to_html("page.html")) in result._repr_mimebundle_()["text/html"]
    assert Path("page.html").read_text() == result.to_html()


def test_dataframes(zoo):
    result = api.run(zoo / "mlp.pte", inputs="ones", threads=[1, 2], time=0.05)
    frame = result.to_dataframe().set_index(["threads", "metric"])
    assert frame.loc[(2, "latency"), "value"] == result.cases[1].metrics["latency"].value
    assert list(api.history(metrics="latency").to_dataframe()["threads"]) == [1, 2]
    assert api.inspect(zoo / "methods.pte").to_dataframe()["name"].tolist() == ["classify", "encode"]
    assert api.profile(zoo / "cnn.pte", threads=1, time=0.05).to_dataframe()["share"].sum() <= 1
    np.save("x.npy", np.arange(5.0))
    assert api.data("x.npy").to_dataframe()["mean"].tolist() == [2]
    with pytest.raises(api.InputError, match="metrics"):
        result.to_dataframe("metrix")


def test_lists_and_numpys_numbers_will_do(zoo):
    numbers = {"threads": np.arange(1, 2), "time": np.float32(0.05), "seed": np.int64(1), "gate": np.float32(0.5)}
    result = api.compare([zoo / "mlp.pte", zoo / "mlp.pte"], **numbers)
    assert result == api.report(Path(".fairlap").glob("*.fairlap")) and result.gate[0].allowed == 0.5
    assert len(api.run([zoo / "mlp.pte"] * 2, threads=1, time=0.05).cases) == len(api.history([".fairlap"]).lines) == 2


@pytest.mark.parametrize("verb", [api.run, api.compare, api.report, api.history])
@pytest.mark.parametrize(("given", "phrase"), [(object(), "of the type object"), (b"x", "bytes"), ("", "is empty")])
def test_what_is_not_a_path(verb, given, phrase):
    with pytest.raises(api.InputError, match=phrase):
        verb(given)


@pytest.mark.parametrize(
    "wrong",
    [
        *({"threads": threads} for threads in (0, "two", True)),
        *({"time": -1}, {"time": "long"}, {"seed": 0.5}, {"weights": 3}, {"gate": 5}, {"tolerance": "x"}),
        *({name: share} for name in ("gate", "margin") for share in (5.0, 1.01, 1, True, "0.05", "-5%", np.nan, "x%")),
    ],
)
def test_wrong_arguments(zoo, wrong):
    with pytest.raises(api.InputError, match=next(iter(wrong))):
        api.compare(zoo / "mlp.pte", zoo / "mlp.pte", **wrong)


@pytest.mark.parametrize("wrong", [{"dynamic": "256"}, {"dynamic": [3]}, {"quantize": "int3"}, {"tolerance": "x"}])
def test_wrong_arguments_to_export(wrong):
    Path("model.py").write_text("raise SystemExit")
    with pytest.raises(api.InputError, match=next(iter(wrong))):
        api.export("model.py:build", "models", **wrong)


def test_a_folders_report_leaves_out_its_data_profiles(zoo):
    np.save("x.npy", np.arange(5.0))
    api.data("x.npy", save=".fairlap/x.fairlap")
    api.run(zoo / "mlp.pte", threads=1, time=0.05)
    found = api.report(".fairlap")
    assert [case.label for case in found.cases] == ["mlp.pte"] and "x.fairlap" in found.warnings[-1].message
    with pytest.raises(api.InputError, match="alone"):
        api.report(Path(".fairlap").glob("*.fairlap"))


@pytest.mark.parametrize("verb", [api.run, api.profile])
def test_outputs_are_checked_against_the_tolerance_given(zoo, verb):
    result = verb(zoo / "mlp.pte", expect="ones", tolerance=12, threads=1, time=0.05)
    assert result.cases[0].outputs[0].tolerance_db == 12


def test_every_verb_loads_without_a_runtime():
    program = "import sys; from fairlap import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "fairlap.benchmark.command" in loaded and not {"torch", "executorch", "onnxruntime", "pandas"} & set(loaded)
