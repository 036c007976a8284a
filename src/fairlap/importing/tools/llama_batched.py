"""llama-batched-bench's Markdown and JSON Lines. Each row is one test, of several sequences at once."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from fairlap.importing.tools.log import Log
from fairlap.importing.tools.run import ToolRun
from fairlap.protocol import Count
from fairlap.record.observations import Runtime

TITLE = "llama-batched-bench's Markdown and JSON Lines"
MARKS = ("S_PP t/s", '"speed_pp"')

_PATTERNS = {
    "model": r"tensors from (.{1,1000}) \(version ",
    "options": r"n_kv_max = \d.{0,1000}",
    "row": r"\n[ >]*(?:\||(?:PP|\d{1,9}) *[|\t]).*",  # A table that is copied from a page has tabs.
}
_COLUMNS = {"PP": "pp", "TG": "tg", "B": "pl", "N_KV": "n_kv", "S_PP t/s": "speed_pp", "S_TG t/s": "speed_tg"}
_RESULTS = {"t_pp", "t_tg", "t", "speed"}


class _BatchedTest(msgspec.Struct):
    pp: Count
    tg: Count
    pl: Count
    speed_pp: float
    speed_tg: float
    n_threads: Count | None = None


def has_table(log: Log) -> bool:
    """Returns whether the log holds this tool's results."""
    return any(mark in log.marks for mark in MARKS)


def read(log: Log) -> Iterator[ToolRun]:
    """Yields a run for each row."""
    # For a phase of no tokens the tool writes nan, which is not JSON.
    lines = Log(re.sub(r'": -?(nan|inf)\b', '": 0', log.text) if MARKS[1] in log.marks else "")
    rows = [row for _, row in lines.objects("speed_pp", dict)]
    log.damaged += lines.damaged
    for row in (*rows, *_from_markdown(log)):
        try:
            yield _run(row)
        except msgspec.ValidationError:
            log.damaged += 1


def _from_markdown(log: Log) -> Iterator[dict[str, Any]]:
    header: list[str] = []
    options: dict[str, str] = {}
    model, end = {}, 0
    for kind, match in Log("\n" + log.text).scan(_PATTERNS) if MARKS[0] in log.marks else ():
        if kind == "model":
            model = {"model": match[1]}
        elif kind == "options":
            options = dict(re.findall(r"(\w+) = (-?\d{1,18})", match[0]))
        elif MARKS[0] in (cells := [cell.strip(" *") for cell in re.split(r"[|\t]", match[0].strip("\n >|\t"))]):
            header, end = cells, match.end()
        elif header and cells[0].isdecimal():
            if len(cells) == len(header):
                row = zip(header, cells, strict=True)
                yield (
                    options | model | {_COLUMNS[name]: cell.replace(",", ".") for name, cell in row if name in _COLUMNS}
                )
            elif match.start() == end:  # Further down, it is a row of another table.
                log.damaged += 1
        end = match.end() if match.start() == end else end


def _run(row: dict[str, Any]) -> ToolRun:
    test = msgspec.convert(row, _BatchedTest, strict=False)
    run = ToolRun(Runtime(name="llama.cpp", runner="llama-batched-bench"), threads=test.n_threads)
    for name, value in row.items():
        if name not in (*test.__struct_fields__, *_RESULTS, "n_kv") and re.fullmatch(r"-?\d{1,18}", str(value)):
            run.settings[name] = int(value)
    run.name_after(str(row.get("model", "")))
    run.settings |= {"test": f"pp{test.pp}+tg{test.tg}", "batch": test.pl}
    run.name = f"{run.name} {run.settings['test']} batch {test.pl}".strip()
    # The rates are of all the sequences together, and the counts are of one.
    for metric, rate, counted, count in (
        ("prefill_rate", test.speed_pp, "prompt_tokens", test.pp),
        ("decode_rate", test.speed_tg, "decoded_tokens", test.tg),
    ):
        run.add_value(metric, rate)
        if metric in run.summaries:
            run.add_value(counted, count)
    return run
