"""Readers of options' values. Each takes what a command line, a suite or Python gives, and raises ValueError."""

import difflib
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from fairlap.catalog.units import read_quantity
from fairlap.errors import InputError

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
Tolerance = float | Literal["auto", "off"]


@dataclass(frozen=True)
class Reader:
    """How one kind of value is written."""

    metavar: str  # For the command's help.
    wanted: str  # Finishes the sentence "Give ...".
    read: Callable[[Any], Any]

    def __call__(self, name: str, value: object) -> Any:
        """Returns the value in its one form, or raises an InputError that calls it by that name."""
        try:
            return self.read(value)
        except ValueError:
            raise InputError(f"{name} is {_described(value)}. Give {self.wanted}.") from None


def _described(value: object) -> str:
    if isinstance(value, str | Real | list | tuple):
        return "empty" if value == "" else f"{value!r:.60}"
    return f"of the type {type(value).__name__}"


def as_list(given: object) -> list[Any]:
    """Returns the values given, so that one value does wherever a list is taken."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def as_paths(given: Iterable[Paths], what: str) -> list[Path]:
    """Returns the paths in the arguments, each of which is a path or a list of them."""
    return [PATH(what, each) for argument in given for each in as_list(argument)]


def nearest(word: str, valid: Iterable[str]) -> str:
    """Returns the valid word that is most like a mistyped one."""
    return difflib.get_close_matches(word.lower()[:100], list(valid), 1, 0)[0]


def whole(least: int, most: int) -> Reader:
    """Returns the reader of a whole number within bounds."""

    def read(value: Any) -> int:
        return int(_within(int(value) if isinstance(value, str) else value, least, most, Integral))

    return Reader("N", f"a whole number from {least} to {most:,}", read)


def counts(most: int, least: int = 1) -> Reader:
    """Returns the reader of a sweep, such as "1,2,4". A count that is repeated is taken once."""

    def read(value: Any) -> tuple[int, ...]:
        listed = value.split(",") if isinstance(value, str) else as_list(value)
        return tuple(dict.fromkeys(map(whole(least, most).read, listed)))

    return Reader("N[,N...]", f"whole numbers from {least} to {most:,}", read)


def choice(*words: str) -> Reader:
    """Returns the reader of one of these words."""
    listed = " or ".join(filter(None, [", ".join(map(repr, words[:-1])), repr(words[-1])]))
    return Reader("|".join(words), listed, lambda value: words[words.index(value)])


def _within(value: Any, low: float, high: float, kind: type = Real) -> float:
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) <= high:  # type: ignore[arg-type]
        raise ValueError(value)
    return float(value)  # type: ignore[arg-type]


def _number(value: Any, low: float, high: float) -> float:
    return _within(float(value) if isinstance(value, str) else value, low, high)


def _text(value: object) -> str:
    """An empty one is what an unset variable gives, and Path would take it for the current folder."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise ValueError(value)
    return text


def _any_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(value)
    return value


def _switch(value: object) -> bool:
    if value not in (True, False):
        raise ValueError(value)
    return bool(value)


def _seconds(value: object) -> float:
    if isinstance(value, str) and value.strip()[-1:].isalpha():
        value = read_quantity(value, "ns") / 1e9
    return _number(value, math.ulp(0), 1e6)


def _share(value: object) -> float:
    if not isinstance(value, str):
        # 5 is a slip for 5%, and so is the whole number 1.
        return _within(value, 0, 0 if isinstance(value, Integral) else 1)
    percent = float(value.strip().removesuffix("%"))
    if 0 < percent < 1 and "%" not in value:  # 0.05 could be 5% or 0.05%.
        raise ValueError(value)
    return _within(percent, 0, 1e6) / 100


def _rates(value: object) -> tuple[float, ...]:
    listed = value.lower().split(",") if isinstance(value, str) else as_list(value)
    rates = (_number(each.strip().removesuffix("hz") if isinstance(each, str) else each, 0.001, 1e6) for each in listed)
    return tuple(sorted(set(rates)))


def _name_or_object(value: object) -> object:
    """Python can give the thing itself, such as an array or a function, where a command line gives its name."""
    return _text(value) if isinstance(value, str | os.PathLike) else value


def _tolerance(value: object) -> float | str:
    word = value.strip().lower().removesuffix("db") if isinstance(value, str) else value
    return str(word) if word in ("auto", "off") else _number(word, 0, 400)


NAME = Reader("NAME", "a name", _text)
PATH = Reader("FILE", "the path of a file", lambda value: Path(_text(value)))
SWITCH = Reader("", "true or false", _switch)
SECONDS = Reader("SECONDS", "a positive number of seconds", _seconds)
SHARE = Reader("P%", 'a percentage, such as "5%"', _share)
TOLERANCE = Reader("DB|off", 'a signal-to-noise ratio in dB, "auto" or "off"', _tolerance)
RATES = Reader("HZ[,HZ...]", "positive numbers of inferences a second, such as 30", _rates)
SOURCE = Reader("SOURCE", "a name or a path", _name_or_object)
TEMPERATURE = Reader("T", "a number from 0 to 1", lambda value: _number(value, 0, 1))
DIVERGENCE = Reader("X", "a number of nats, such as 0.1", lambda value: _number(value, 0, 1000))
TEXT = Reader("TEXT", "a text", _any_text)
TENSOR = Reader("SPEC", "a file, a folder or a generator", _text)
# ONNX Runtime's own docs write CoreMLExecutionProvider for coreml.
ACCELERATOR = Reader(
    "NAME", 'a name, such as "gpu"', lambda value: _text(value).strip().lower().removesuffix("executionprovider")
)
