"""Reads a suite file, and checks it key by key. docs/suites.md describes it."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairlap.errors import InputError
from fairlap.formats.sniff import read_start
from fairlap.spec.budgets import budgeted, read_budget
from fairlap.spec.keywords import KEYWORDS, Command, GateOptions
from fairlap.spec.options import OPTIONS, Spec, read
from fairlap.spec.values import NAME, SHARE, Reader, as_list, choice, nearest

MAX_BYTES = 4 << 20
_SHOWN_PROBLEMS = 20
_OF_SAMPLES = {"data", "limit", "metric", "max_drop"}


@dataclass(frozen=True)
class CaseTable:
    """One [[cases]] table, over the file's defaults. Its paths are still as they were written."""

    where: str  # It starts the name of a key in an error, as in "cases[2].".
    spec: Spec  # What all its cases share.
    models: Sequence[str]
    baseline: str | None = None
    devices: Sequence[str] = ("local",)
    inputs: Sequence[tuple[str, ...]] = ()  # Each set gives a case.
    expect: Sequence[tuple[str, ...]] = ()


def read_suite(path: Path) -> list[CaseTable]:
    """Returns the file's tables, or raises an InputError that names every key at fault."""
    top = _read_toml(path)
    written = top.pop("cases", [{}])
    if not (written and isinstance(written, list) and all(isinstance(table, dict) for table in written)):
        raise InputError(f"{path}: cases must be tables. Start each with [[cases]], in double brackets.")
    problems: list[str] = []
    defaults = _read_keys(top, "", problems)
    places = [f"cases[{number}]." if table else "" for number, table in enumerate(written, 1)]
    own_keys = [_read_keys(table, where, problems) for where, table in zip(places, written, strict=True)]
    refuse(path, problems)

    tables, unused_defaults = [], defaults.keys() & OPTIONS
    mixed = any((defaults | own).get("command") != "llm" for own in own_keys)
    for where, own in zip(places, own_keys, strict=True):
        values = defaults | own
        values["budgets"] = tuple((defaults.get("budgets", {}) | own.get("budgets", {})).items())
        spec = _bare_spec(values.pop("command", "run"), compared="baseline" in values)
        # A default can be meant for other tables alone, as inputs are in a suite that also generates text.
        taken = KEYWORDS[spec.command] | GateOptions.__annotations__
        unused = {name for name in values if name in OPTIONS and name not in taken}
        if mixed and spec.command == "llm" and "data" not in own:  # The others' samples are no text to score.
            unused |= (values.keys() - own.keys()) & _OF_SAMPLES
        unused_defaults &= unused
        problems += [_no_use(where, name, f"`{spec.command}`") for name in own if name in unused]
        for name in own.keys() & {"gate", "max_drop", "max_kl"} if "baseline" not in values else ():
            problems.append(f"{where}{name} has no baseline to compare with. Give one, or use budgets.")
        if "models" not in values:
            problems.append(f'{where}models is missing. Write models = ["model.pte"].')
            continue
        used = {name: value for name, value in values.items() if name not in unused}
        options = {name: used.pop(name) for name in list(used) if name in OPTIONS and name not in _SUITE_KEYS}
        tables.append(CaseTable(where, replace(spec, **options), **used))
    refuse(path, problems + [_no_use("", name, "the command of any case") for name in sorted(unused_defaults)])
    return tables


def refuse(path: Path, problems: Sequence[str]) -> None:
    """Raises an InputError that names all the problems at once, if there are any."""
    if found := list(dict.fromkeys(problems)):
        if len(found) > _SHOWN_PROBLEMS:
            found[_SHOWN_PROBLEMS:] = [f"and {len(found) - _SHOWN_PROBLEMS} more."]
        raise InputError(f"{path}:" + (" " if len(found) == 1 else "\n  ") + "\n  ".join(found))


def _read_toml(path: Path) -> dict[str, Any]:
    read_start(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a suite. Give a TOML file.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Give a TOML file, saved as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it there.") from None


def _bare_spec(command: Command, compared: bool) -> Spec:
    """Returns the Spec of a table's command. With a baseline, that is the command which compares in the same way."""
    if compared and "gate" not in KEYWORDS[command]:
        return Spec(command="compare", operators=command == "profile")
    return Spec(command=command)


def _no_use(where: str, name: str, command: str) -> str:
    return f"{where}{name} is not an option of {command}. Leave it out, or change the command or the baseline."


def _read_keys(table: dict[str, Any], where: str, problems: list[str]) -> dict[str, Any]:
    """Returns the values by the names that a Spec or a CaseTable has for them."""
    values: dict[str, Any] = {}
    for key, value in table.items():
        name = _name_of(key)
        try:
            if name in values:
                raise InputError(f"{key} is given twice, under two names. Leave one out.")
            if name == "budgets" and isinstance(value, dict):
                values[name] = _read_budgets(value, f"{where}budgets.", problems)
            else:
                values[name] = _read_key(key, name, value, [] if where else ["cases"])
        except InputError as error:
            problems.append(f"{where}{error}")
    return values


def _name_of(key: str) -> str:
    """An option that can be repeated also goes by its singular, as on the command line."""
    return next((name for name, option in OPTIONS.items() if option.singular == key), key)


def _read_key(key: str, name: str, value: object, other_keys: list[str]) -> Any:
    if name in _SUITE_KEYS:
        return _SUITE_KEYS[name](key, value)
    # An option such as `energy` or `prompt_tokens` shares its name with a metric. A budget's value has a unit.
    if name == "budgets" or (key in budgeted() and (name not in OPTIONS or re.search(r"\d *[^\d\s,\]]", str(value)))):
        raise InputError(f'{key}: budgets are a table. Write budgets = {{latency = "30 ms"}}.')
    if name in OPTIONS and OPTIONS[name].files == "written":
        raise InputError(f"{key} names a file to write, and every case would write the same one. Leave it out.")
    options = [each for each, option in OPTIONS.items() if option.files != "written" and each != "device"]
    if name not in options:
        keys = [*_SUITE_KEYS, *options, *other_keys]
        raise InputError(f"{key} is not a key. The nearest is {nearest(key, keys)}.")
    if OPTIONS[name].reader is SHARE and not isinstance(value, str):  # A bare 0.05 could be 5% or 0.05%.
        raise InputError(f"{key} is {value!r:.60}. Give, in quotes, {SHARE.wanted}.")
    return read(name, value)


def _read_budgets(table: dict[str, Any], where: str, problems: list[str]) -> dict[str, float]:
    budgets = {}
    for name, value in table.items():
        try:
            budgets[name] = read_budget(name, value)
        except InputError as error:
            problems.append(f"{where}{error}")
    return budgets


def _names(value: object) -> tuple[str, ...]:
    """One value does for a list of one."""
    if value == []:
        raise ValueError(value)
    return tuple(map(NAME.read, value if isinstance(value, list) else [value]))


def _sets(value: object) -> list[tuple[str, ...]]:
    """A flat list is one set, as repeating --input is."""
    nested = isinstance(value, list) and all(isinstance(each, list) for each in value)
    return [_names(each) for each in (as_list(value) if nested else [value])]


_SETS = Reader("", 'one for each, in order, as in ["ids.npy", "ones"], or a list of such lists', _sets)
# These are a suite's own, or are written otherwise than the options of the same name. Every other key is an option.
_SUITE_KEYS = {
    "command": choice("run", "eval", "llm", "profile"),
    "models": Reader("", 'paths or patterns, such as ["models/*.pte"]', _names),
    "baseline": Reader("", 'one path, such as "released/{name}"', NAME.read),
    "devices": Reader("", 'names or kinds of device, such as ["local", "adb"]', _names),
    "inputs": _SETS,
    "expect": _SETS,
}
