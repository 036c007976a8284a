"""A suite file, checked key by key. docs/suites.md describes it."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from fairlap.catalog.index import CATALOG
from fairlap.errors import InputError
from fairlap.formats.sniff import read_start

MAX_BYTES = 4 << 20
# The metrics that have an interval, or are exact.
BUDGETED = ("latency", "first_inference", "load_time", "peak_memory", "model_memory", "steady_memory", "file_size")
_UNITS = {
    "ns": {"ms": 1e6, "s": 1e9, "min": 6e10, "us": 1e3, "µs": 1e3, "μs": 1e3, "ns": 1},
    "bytes": {"MB": 1e6, "GB": 1e9, "kB": 1e3, "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30},
    "share": {"%": 0.01},
}


@dataclass(frozen=True)
class Matrix:
    """One [[cases]] table, over the file's defaults. Paths are as written."""

    where: str
    models: list[str]
    baseline: str | None = None
    devices: list[str] = field(default_factory=lambda: ["local"])
    threads: list[int] = field(default_factory=list)
    inputs: list[list[str]] = field(default_factory=list)
    expect: list[list[str]] = field(default_factory=list)
    method: str | None = None
    weights: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    runtime: str | None = None
    accelerator: str | None = None
    keep_state: bool = False
    load_mode: str | None = None
    time: float | None = None
    timeout: float | None = None
    seed: int = 0
    gate: float | None = None
    margin: float = 0.01
    tolerance: float | Literal["auto", "off"] = "auto"
    budgets: dict[str, float] = field(default_factory=dict)


def read_suite(path: Path) -> list[Matrix]:
    read_start(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a suite. Give a TOML file.")
    try:
        top = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Give a TOML file, saved as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it there.") from None
    problems: list[str] = []
    tables = top.pop("cases", [{}])
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise InputError(f"{path}: cases must be tables. Start each with [[cases]], in double brackets.")
    defaults, matrices = _read_table(top, "", problems, "cases"), []
    for number, table in enumerate(tables, 1):
        where = f"cases[{number}]." if table else ""
        own = _read_table(table, where, problems)
        values = defaults | own | {"budgets": defaults.get("budgets", {}) | own.get("budgets", {})}
        if "models" in values:
            matrices.append(Matrix(where, **values))
        elif not problems:
            problems.append(f'{where}models is missing. Write models = ["model.pte"].')
        if "gate" in own and "baseline" not in values and not problems:
            problems.append(f"{where}gate has no baseline to compare with. Give one, or use budgets.")
    refuse(path, problems)
    return matrices


def refuse(path: Path, problems: list[str]) -> None:
    """Names them all at once."""
    if found := list(dict.fromkeys(problems)):
        more = [f"and {len(found) - 20} more."] if len(found) > 20 else []
        raise InputError(f"{path}:" + (" " if len(found) == 1 else "\n  ") + "\n  ".join(found[:20] + more))


def nearest(word: str, valid: Iterable[str]) -> str:
    return difflib.get_close_matches(word.lower()[:100], list(valid), 1, 0)[0]


def _read_table(table: dict[str, Any], where: str, problems: list[str], *others: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key == "budgets" and isinstance(value, dict):
            values[key] = _read_budgets(value, f"{where}budgets.", problems)
        elif key == "budgets" or key in BUDGETED:
            problems.append(f'{where}{key}: budgets are a table. Write budgets = {{latency = "30 ms"}}.')
        elif key not in _KEYS:
            problems.append(f"{where}{key} is not a key. The nearest is {nearest(key, [*_KEYS, 'budgets', *others])}.")
        else:
            try:
                values[key] = _KEYS[key][0](value)
            except ValueError:
                problems.append(f"{where}{key} is {value!r:.60}. Give {_KEYS[key][1]}.")
    return values


def _read_budgets(table: dict[str, Any], where: str, problems: list[str]) -> dict[str, float]:
    budgets = {}
    for name, value in table.items():
        if name not in BUDGETED:
            problems.append(f"{where}{name} is not a budget. The nearest is {nearest(name, BUDGETED)}.")
            continue
        unit = CATALOG[name].unit
        try:
            budgets[name] = _quantity(value, unit)
        except ValueError:
            example = f'"30 {next(iter(_UNITS[unit]))}"'
            problems.append(f"{where}{name} is {value!r:.60}. Give a number with its unit, such as {example}.")
    return budgets


def _quantity(value: object, unit: str) -> float:
    found = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)\s*(\S+)\s*", _text(value))
    scales = {name.lower(): scale for name, scale in _UNITS[unit].items()}
    if not found or found[2].lower() not in scales:
        raise ValueError
    # In floats, 4.1 MB would be just under 4,100,000 bytes, and a file of that size would fail.
    return float(Decimal(found[1]) * Decimal(str(scales[found[2].lower()])))


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError
    return value


def _number(value: Any, low: float, high: float, *types: type) -> Any:
    if type(value) not in types or not low <= value <= high:
        raise ValueError
    return value


def _seconds(value: object) -> float:
    if isinstance(value, str):
        value = _quantity(value, "ns") / 1e9 if value.strip()[-1:].isalpha() else float(value)
    return float(_number(value, 1e-9, 1e6, int, float))


def _list_of(read: Callable[[Any], Any], least: int = 0) -> Callable[[Any], list[Any]]:
    """One value does for a list of one."""

    def read_all(value: Any) -> list[Any]:
        if isinstance(value, list) and len(value) < least:
            raise ValueError
        return [read(each) for each in (value if isinstance(value, list) else [value])]

    return read_all


def _sets(value: Any) -> list[list[str]]:
    """A flat list is one set, as repeating --input is."""
    if isinstance(value, list) and all(isinstance(each, list) for each in value):
        return [_list_of(_text, 1)(each) for each in value]
    return [_list_of(_text)(value)]


_SETS = 'one for each, in order, as in ["ids.npy", "ones"], or a list of such lists'
_KEYS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "models": (_list_of(_text, 1), 'paths or patterns, such as ["models/*.pte"]'),
    "baseline": (_text, 'one path, such as "released/{name}"'),
    "devices": (_list_of(_text, 1), 'names or kinds of device, such as ["local", "adb"]'),
    "threads": (_list_of(lambda value: _number(value, 1, 1024, int)), "whole numbers from 1 to 1024, such as [1, 4]"),
    "inputs": (_sets, _SETS),
    "expect": (_sets, _SETS),
    "method": (_text, "a method's name"),
    "weights": (_list_of(_text), "paths of .ptd files"),
    "libraries": (_list_of(_text), "paths of shared libraries"),
    "runtime": (_text, "one path or version, in quotes"),
    "accelerator": (_text, 'one name, such as "gpu"'),
    "keep_state": (lambda value: _number(value, 0, 1, bool), "true or false"),
    "load_mode": (lambda value: ("read", "map")[("read", "map").index(value)], '"read" or "map"'),
    "time": (_seconds, "a positive number of seconds"),
    "timeout": (_seconds, "a positive number of seconds"),
    "seed": (lambda value: _number(value, 0, 2**32, int), "a whole number that isn't negative"),
    "gate": (lambda value: _quantity(value, "share"), 'a percentage in quotes, such as "5%"'),
    "margin": (lambda value: _quantity(value, "share"), 'a percentage in quotes, such as "1%"'),
    "tolerance": (
        lambda value: value if value in ("auto", "off") else _number(value, 0, 400, int, float),
        'a signal-to-noise ratio in dB, "auto" or "off"',
    ),
}
