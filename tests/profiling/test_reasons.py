"""Why operators aren't delegated, from the real partitioner."""

import shutil
from pathlib import Path

import pytest
from conftest import TESTS, exported

pytestmark = pytest.mark.export
EXPORTER = TESTS.parent / "src/fairlap/runners/export"


@pytest.mark.parametrize("beside", [["modules.json"], ["modules.json", "etrecord"]])
def test_each_operator_outside_the_delegate_has_its_own_reason(fairlap, beside):
    folder = exported(Path(__file__).with_name("refused.py"), EXPORTER / "lower.py", EXPORTER / "undelegated.py")
    for ending in ("pte", *beside):
        shutil.copy(folder / f"refused.{ending}", ".")
    files = "--save", "a.fairlap", "--csv", "a.csv", "--graph", "g.json"
    case = fairlap("profile", "refused.pte", "--threads", 1, "--time", 0.05, *files, "--json").case
    assert {each["module"]: each.get("reason") for each in case["operators"]} == {
        "taken": None,
        "across": "dim must be the last dim, got dim = 1 for tensor of rank 4",
        "pool": "ceil mode is not supported",
        "norm": "XNNPACK's partitioner has no rule for native_layer_norm.default",
        "": "invalid dtype: int64",
    }
    outside = sum(each["time"] for each in case["operators"] if not each["delegated"])
    assert sum(each["time"] for each in case["profile"]["reasons"]) == pytest.approx(outside)
    shown = " ".join(fairlap("report", "a.fairlap").stdout.split())
    for text in (shown.partition("Why not delegated")[2], Path("a.csv").read_text(), Path("g.json").read_text()):
        assert "ceil mode is not supported" in text
