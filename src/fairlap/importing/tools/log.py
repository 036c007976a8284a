"""A log as its tool wrote it, without what terminals and log collectors add, and ways to search it."""

import heapq
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby, repeat
from pathlib import Path
from typing import TypeVar

import msgspec

from fairlap.errors import InputError
from fairlap.formats.sniff import read_start

T = TypeVar("T")

MAX_BYTES = 1 << 30
MAX_NESTING = 8
NUMBER = r"-?\d{1,30}(?:\.\d{1,30})?(?:e[-+]?\d{1,2})?"

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_PREFIXES = (
    rf"(?:\d{{4}}-)?\d\d-\d\d {_CLOCK}(?: +\w+)? +\d+[ -]+\d+ [VDIWEF] [^:\n]{{0,80}}:",  # logcat
    rf"(?:\d\d-\d\d {_CLOCK} )?[VDIWEF]/[^:\n]{{1,80}}:",  # logcat -v time, brief and tag
    rf"\d{{4}}-\d\d-\d\d {_CLOCK} +\d+-\d+ +\S+ +\S+ +[VDIWEF] ",  # Android Studio
    rf"\[?[IWEF] ?\d{{4,8}} {_CLOCK} +(?:\d+ +)?\S+:\d+\]",  # glog
    r"[IWEF]0000 [\d:.]+ +\d+ \S+:\d+\]",  # Abseil before it is initialised
    r"\[[IWEF] \S+:\d+\]",  # PyTorch without glog
    rf"[DIEF] {_CLOCK} \S+:\d+\]",  # ExecuTorch
    rf"\[?\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?:Z|[-+]\d\d:?\d\d)?\]?(?: \S+\[\d+:\w+\])?",  # CI and Apple's log
    rf"\[{_CLOCK}\]",
    rf"[A-Z][a-z]{{2}} [ \d]\d {_CLOCK} \S+ [^\s:]+\[\d+\]:",  # journalctl and syslog
    r">",  # A quotation in Markdown
    r"(?:INFO|WARNING|ERROR|VERBOSE):(?: \[\S+:\d+\])?",  # LiteRT
)
# Python finds a pattern that starts with a literal many times faster, here and in the formats' own patterns.
_PREFIX = re.compile(rf"\n *+(?:(?:{'|'.join(_PREFIXES)}) ?){{1,4}}")
# `gh run view --log` puts the job and the step before each line's time.
_STEP_END = re.compile(r"\t\d{4}-\d\d-\d\dT")
_STEP = re.compile(rf"\n[^\t\n]*+\t[^\t\n]*+(?={_STEP_END.pattern})\t")
# The process's id in logcat's forms, in Android Studio's and in Apple's.
_PROCESS = re.compile(r" (\d+)[ -]+\d+ +(?:\S+ +\S+ +)?[VDIWEF] |[VDIWEF]/[^:\n(]{1,80}\( *(\d+)\):|\[(\d+):\w+\] ")
_ESCAPES = [re.compile(rf"{escape}\[[0-9;?]*[A-Za-z]") for escape in ("\x1b", r"\^\[")]


def _object_pattern() -> re.Pattern[str]:
    plain = r'[\s\d,:\[\]+.\-Eeaflnrstu]++|"(?:[^"\\\n]++|\\.)*+"'
    inner = rf"\{{(?:{plain})*+\}}"
    for _ in range(MAX_NESTING - 1):
        inner = rf"\{{(?:{plain}|{inner})*+\}}"
    return re.compile(inner)


JSON_OBJECT = _object_pattern()


class Log:
    def __init__(self, text: str, marks: Collection[str] = ()) -> None:
        self.text = text
        self.marks = marks  # Those of the formats' marks that it holds.
        self.damaged = 0  # Results that were there and could not be read.

    def scan(self, patterns: Mapping[str, str]) -> Iterator[tuple[str, re.Match[str]]]:
        """Returns the matches of all the patterns with their names, in the order of the log."""
        streams = [zip(repeat(name), re.finditer(pattern, self.text)) for name, pattern in patterns.items()]
        return heapq.merge(*streams, key=lambda found: found[1].start())

    def objects(self, key: str, kind: type[T]) -> Iterator[tuple[int, T]]:
        """Yields the JSON objects that hold a key, with their places, whatever stands around and between them."""
        key, decoder, place = f'"{key}"', msgspec.json.Decoder(kind, strict=False), 0
        self.damaged += self.text.count(key)
        last = self.text.rfind(key)
        while place < last and (match := JSON_OBJECT.search(self.text, place)):
            place = match.end()
            if key in match[0]:
                try:
                    found = decoder.decode(match[0])
                except msgspec.DecodeError:
                    place = match.start() + 1  # It may only be a wrapper.
                else:
                    self.damaged -= match[0].count(key)
                    yield match.start(), found


def read_log(path: Path, marks: Sequence[str]) -> Log:
    """Returns the cleaned log. Where processes took turns to write lines with `marks`, each one's lines go together."""
    writers: list[str] = []
    cleaned, held = [], set()
    for piece in _pieces(path):
        cleaned.append(_clean(piece))
        present = [mark for mark in marks if mark in cleaned[-1]]  # Most are absent, and each takes a whole pass.
        writers += _writers(piece, present)
        held.update(present)
    turns = [process for process, _ in groupby(writers)]
    if len(set(turns)) < len(turns):
        cleaned = [_clean(lines) for lines in _by_process(_pieces(path))]
    return Log("".join(cleaned), held)


def _pieces(path: Path) -> Iterator[str]:
    encoding = json.detect_encoding(read_start(path))
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB for a log. Split it.")
    with path.open(encoding=encoding, errors="replace") as stream:
        yield from iter(lambda: stream.read(1 << 20) + stream.readline(), "")


def _writers(lines: str, marks: Sequence[str]) -> list[str]:
    found = []
    for mark in marks:
        place = lines.find(mark)
        while place >= 0 and (process := _process(lines[max(place - 1000, 0) : place].rpartition("\n")[2])):
            found.append((place, process))
            place = lines.find(mark, place + 1)
    return [process for _, process in sorted(found)]


def _process(line: str) -> str | None:
    found = _PROCESS.search(line, 0, 160)
    return found[found.lastindex or 0] if found else None


def _by_process(pieces: Iterator[str]) -> Iterator[str]:
    """A line that names no process goes with the line before it."""
    groups, process = defaultdict(list), ""
    for piece in pieces:
        for line in piece.removesuffix("\n").split("\n"):
            process = _process(line) or process
            groups[process].append(f"{line}\n")
    return ("".join(lines) for lines in groups.values())


def _clean(lines: str) -> str:
    for escape in _ESCAPES:
        lines = escape.sub("", lines)
    lines = "\n" + lines.replace("\ufeff", "").replace("\xa0", " ")
    return _PREFIX.sub("\n", _STEP.sub("\n", lines) if _STEP_END.search(lines) else lines)[1:]
