"""Records that a release wrote open, whole, in every later one. Never write these files again."""

import json
import zipfile

import msgspec
import pytest
from conftest import TESTS

from fairlap.record import store

RECORDS = sorted((TESTS / "records").glob("*/*.fairlap"))


def assert_holds(loaded, stored):
    """Field by field, since writing it again would leave out those that equal their defaults."""
    if isinstance(stored, dict):
        fields = msgspec.structs.asdict(loaded) if isinstance(loaded, msgspec.Struct) else loaded
        for name, value in stored.items():
            assert_holds(fields[name], value)
    elif isinstance(stored, list):
        for pair in zip(loaded, stored, strict=True):
            assert_holds(*pair)
    else:
        assert msgspec.to_builtins(loaded) == stored


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_nothing_is_lost_and_every_form_is_drawn(fairlap, path):
    with zipfile.ZipFile(path) as archive:
        assert_holds(store.load(path).header, json.loads(archive.read("header.json")))
    assert fairlap("report", path, "--html", "page.html").exit_code == 0


def test_format_1_gives_its_values(fairlap):
    def report(name):
        return fairlap("report", TESTS / "records" / "format-1" / f"{name}.fairlap", "--json")

    assert report("compare").case["outputs"][0]["sqnr_db"] == pytest.approx(35.3, abs=0.1)
    assert report("profile").case["operators"][0]["backend"] == "XnnpackBackend"
    assert report("llm").case["metrics"]["decoded_tokens"]["value"] == 3
    assert report("import").case["metrics"]["decode_rate"]["value"] == 20
    assert report("data").json["columns"][0]["statistics"]["mean"] == 2
