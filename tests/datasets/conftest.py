import pytest

from fairlap.errors import InputError


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def profile(fairlap, write):
    """The JSON report on a file, or on text saved under `name`, with shortcuts to its parts."""

    def profile(source, name="t.csv", **options):
        arguments = [write(name, source) if isinstance(source, str | bytes) else source]
        for option, value in ({"save": "saved.fairlap"} | options).items():
            if value is not False:
                arguments.append(f"--{option.replace('_', '-')}{'' if value is True else f'={value}'}")
        outcome = fairlap("data", *arguments, "--json")
        if outcome.exit_code == 2:
            raise InputError(outcome.stderr)
        report = outcome.json
        report["stats"] = {c["name"]: c["statistics"] | {"type": c["type"]} for c in report["columns"]}
        report["warned"] = {warning["code"]: warning["message"] for warning in report["warnings"]}
        return report

    return profile
