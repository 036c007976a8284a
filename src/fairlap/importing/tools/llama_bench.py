"""llama-bench's JSON, JSON Lines, CSV and Markdown. Each row is one test of one configuration."""

import csv
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from fairlap.importing.tools.log import Log
from fairlap.importing.tools.run import ToolRun, base_name
from fairlap.protocol import Count
from fairlap.record.observations import Device, Runtime

TITLE = "llama-bench's JSON, JSON Lines, CSV and Markdown"
MARKS = ("avg_ts", "t/s |", "t/s|")

_TEST = re.compile(r"(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: ?@ ?d(\d+))?")
# Whatever stands between the two numbers is "±", which consoles garble in many ways.
_RATE = re.compile(r"(\d+[.,]\d\d?)(?:\s*[^\d\s.,]{1,8}\s*(\d+[.,]\d\d?))?")
OFFLOADED = re.compile(r"offloaded (\d{1,9})/(\d{1,9}) layers to GPU")
_LINE = re.compile(r".+")
_CSV_HEADER = re.compile(r'avg_ts"? *([,;\t])')
_MARKDOWN = {"row": r"\|.*", "build": r"build: (\w+) \((\d{1,9})\)"}
_COLUMNS = {
    "model": "model_type",
    "backend": "backends",
    "threads": "n_threads",
    "ngl": "n_gpu_layers",
    "sm": "split_mode",
    "nkvo": "no_kv_offload",
    "fa": "flash_attn",
    "mmap": "use_mmap",
    "dio": "use_direct_io",
    "lm": "load_mode",
    "embd": "embeddings",
    "nopo": "no_op_offload",
    "noh": "no_host",
    "dev": "devices",
    "ts": "tensor_split",
    "ot": "tensor_buft_overrides",
    "fitt": "fit_target",
    "fitc": "fit_min_ctx",
}


class _LlamaTest(msgspec.Struct):
    """The fields that are not settings."""

    n_prompt: Count
    n_gen: Count
    avg_ts: float  # The mean of the runs' rates, which is not the tokens over their mean time.
    stddev_ts: float = 0
    n_depth: int = 0
    samples_ns: list[float] = []
    n_threads: Count | None = None
    cpu_info: str = ""
    build_commit: str = ""
    build_number: int | None = None


_NOT_SETTINGS = {
    *_LlamaTest.__struct_fields__,
    *("samples_ts", "avg_ns", "stddev_ns", "test_time", "test", "t/s", "model_type", "model_n_params", "params"),
}

BenchRow = dict[str, Any]


def has_table(log: Log) -> bool:
    """Returns whether the log holds this tool's results."""
    return "avg_ts" in log.text or bool(re.search(r"test \| +t/s \|", log.text))


def read(log: Log) -> Iterator[ToolRun]:
    """Yields a run for each of llama-bench's rows."""
    offloads = {(int(taken), int(layers)) for taken, layers in OFFLOADED.findall(log.text)}
    for source in (_from_json, _from_csv, _from_markdown):
        for row in source(log):
            try:
                run = _run(row)
            except msgspec.ValidationError:
                run = None
            if run and run.measured:
                _note_offload(run, offloads)
                yield run
            else:
                log.damaged += 1


def _note_offload(run: ToolRun, offloads: set[tuple[int, int]]) -> None:
    """With --verbose, stderr says what each load offloaded. Only the number ties that to a row of stdout."""
    asked = run.settings.get("n_gpu_layers")
    totals = sorted(layers for taken, layers in offloads if taken == asked)
    if asked and totals and asked != totals[0]:
        run.note("partly-delegated", f"The GPU ran only {asked} of {' or '.join(map(str, totals))} layers.")


def _from_json(log: Log) -> Iterator[BenchRow]:
    def rows(value: object) -> Iterator[BenchRow]:
        if isinstance(value, dict) and "avg_ts" in value:
            yield value
        elif isinstance(value, dict | list):
            for inner in value.values() if isinstance(value, dict) else value:
                yield from rows(inner)

    if re.search(r'"avg_ts"\s*:', log.text):
        for _, found in log.objects("avg_ts", dict):
            yield from rows(found)


def _from_csv(log: Log) -> Iterator[BenchRow]:
    if not (first := _CSV_HEADER.search(log.text)):
        return
    header: list[str] = []
    delimiter = first[1]
    for match in _LINE.finditer(log.text, log.text.rfind("\n", 0, first.start()) + 1):
        line = match[0].strip(" ")
        if found := _CSV_HEADER.search(line):
            delimiter = found[1]
            header = _cells(line, delimiter)
        elif (line.startswith('"') and '","' in line) or line.count(delimiter) >= len(header) / 2:
            cells = _cells(line, delimiter)
            row = dict(zip(header, cells, strict=False))
            if len(cells) != len(header):
                log.damaged += not line.startswith(("{", "["))
            elif row.get("model_type", True):  # A spreadsheet's blank rows and totals name no model.
                # One that separates by anything but commas may have made them the decimal mark.
                rates = {name: row[name].replace(",", ".") for name in ("avg_ts", "stddev_ts") if name in row}
                yield row if delimiter == "," else row | rates


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        [cells] = csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True)
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _from_markdown(log: Log) -> Iterator[BenchRow]:
    header: list[str] = []
    rows: list[BenchRow] = []  # The build is named after them.
    for kind, match in log.scan(_MARKDOWN):
        if kind == "build":
            yield from (row | {"build_commit": match[1], "build_number": match[2]} for row in rows)
            rows = []
            continue
        cells = [cell.strip(" \t*") for cell in match[0].split("|")[1:-1]]
        if "test" in cells and "t/s" in cells:
            yield from rows
            header, rows = [_COLUMNS.get(cell, cell) for cell in cells], []
        elif header and (test := next((t for c in reversed(cells) if c and (t := _TEST.fullmatch(c))), None)):
            row: BenchRow = dict(zip(header, cells, strict=False))
            if len(cells) != len(header) or not (rate := _RATE.fullmatch(row["t/s"])):
                log.damaged += 1
                continue
            row["n_prompt"], row["n_gen"], row["n_depth"] = test.groups("0")
            row["avg_ts"], row["stddev_ts"] = (number.replace(",", ".") for number in rate.groups("0"))
            rows.append(row)
    yield from rows


def _run(row: BenchRow) -> ToolRun:
    row = {name: value for name, value in row.items() if name and value != "" and value is not None}
    test = msgspec.convert(row, _LlamaTest, strict=False)
    version = None if test.build_number is None else f"b{test.build_number}"
    runtime = Runtime(name="llama.cpp", version=version, build=test.build_commit or None, runner="llama-bench")
    run = ToolRun(runtime, threads=test.n_threads)
    if test.cpu_info:
        run.device = Device(name=test.cpu_info, cpu=test.cpu_info)
    for name, value in row.items():
        if name not in _NOT_SETTINGS and isinstance(value, int | float | str):
            # JSON has numbers and booleans where the other forms have digits.
            whole = isinstance(value, bool) or re.fullmatch(r"-?\d{1,18}", str(value))
            run.settings[name] = int(value) if whole else value
    depth = f" @ d{test.n_depth}" if test.n_depth else ""
    parts = {f"pp{test.n_prompt}": test.n_prompt, f"tg{test.n_gen}": test.n_gen}
    run.settings["test"] = "+".join(name for name in parts if parts[name]) + depth
    model = row.get("model_type") or base_name(str(row.get("model_filename", "")))
    run.name = f"{model} {run.settings['test']}".strip()
    metric = "combined_rate" if all(parts.values()) else "prefill_rate" if test.n_prompt else "decode_rate"
    # A single repetition prints a spread of 0.
    run.add_mean(metric, test.avg_ts, len(test.samples_ns) or None, stddev=test.stddev_ts or None)
    run.add_samples(metric, [(test.n_prompt + test.n_gen) * 1e9 / ns for ns in test.samples_ns if ns > 0])
    if run.measured:
        for name, count in (("prompt_tokens", test.n_prompt), ("decoded_tokens", test.n_gen)):
            if count:
                run.add_value(name, count)
    return run
