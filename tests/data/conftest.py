import json

import msgspec
import pytest

from fairlap.api.data import data


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def profile(tmp_path, write):
    """The JSON report on a file, or on text saved under `name`, with shortcuts to its parts."""

    def profile(source, name="t.csv", **options):
        path = write(name, source) if isinstance(source, str | bytes) else source
        options.setdefault("save", tmp_path / "saved.fairlap")
        report = json.loads(msgspec.json.encode(data(path, **options)))
        report["stats"] = {c["name"]: c["statistics"] | {"type": c["type"]} for c in report["columns"]}
        report["warned"] = {warning["code"]: warning["message"] for warning in report["warnings"]}
        return report

    return profile
