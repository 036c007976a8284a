"""What holds for every format."""

import math
import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tool_logs import CLEAN, LLAMA_CSV, codes, litert, observer, onnx_profile, read, text_json

from fairlap.catalog.index import CATALOG
from fairlap.errors import InputError
from fairlap.importing import tools as importers

PREFIXES = [
    "01-02 03:04:05.678  1234  1240 I tflite  : ",
    "01-02 03:04:05.678 I/ExecuTorch( 1234): ",
    "I/native  ( 1234): ",
    "2026-01-02 03:04:05.678  1234-1240  tflite   org.example.app   I  ",
    "I0102 03:04:05.678901  1234 reporter.cc:88] ",
    "I20260102 03:04:05.678901 1234 reporter.cc:88] ",
    "I0000 00:00:1767323045.678901    1234 main.cc:7] ",
    "[I reporter.cc:88] ",
    "2026-01-02T03:04:05.6789012Z ",
    "[2026-01-02T03:04:05.678Z] 01-02 03:04:05.678  1234  1240 D app: ",
    "2026-01-02 03:04:05.678901+0100 Benchmark[123:4567] ",
    "Jan  2 03:04:05 board bench[937]: ",
    "> ",
    "    01-02 03:04:05.678  1234  1240 I app: ",
    "bench\tRun the benchmark\t2026-01-02T03:04:05.6789012Z ",
]
BANNER = '*** Welcome {to the "lab" ***\n{"host": "rack 4"}\n| a | b |\nLoading... 50%\r100% 🙂\n'


def each_line(before, after=""):
    return lambda text: "".join(f"{before}{line}{after}\n" for line in text.splitlines())


CHANGES = {prefix: each_line(prefix) for prefix in PREFIXES} | {
    "colour": each_line("\x1b[1;32m", "\x1b[0m"),
    "colour around a prefix": each_line(f"\x1b[32m{PREFIXES[0]}\x1b[0m"),
    "CRLF": each_line("", "\r"),
    "CRLF twice, from adb": each_line("", "\r\r"),
    "a Markdown fence": lambda text: f"My results:\n\n```text\n{text}```\n\nIs that slow?\n",
    "banners": lambda text: BANNER + text + BANNER,
}


@pytest.mark.parametrize("log", CLEAN)
def test_what_terminals_and_collectors_add_changes_nothing(tmp_path, log):
    clean = repr(read(tmp_path, CLEAN[log]))
    for name, change in CHANGES.items():
        assert repr(read(tmp_path, change(CLEAN[log]))) == clean, name
    for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"):
        assert repr(read(tmp_path, CLEAN[log].replace("\n", "\r\n"), encoding)) == clean, encoding


@pytest.mark.parametrize("log", CLEAN)
def test_each_of_several_runs_reads_as_it_does_alone(tmp_path, log):
    text = "Starting benchmark.\n" + CLEAN[log]
    assert repr(read(tmp_path, text * 3)) == repr(read(tmp_path, text) * 3)


def test_tools_may_share_a_file(tmp_path):
    alone = [repr(run) for text in CLEAN.values() for run in read(tmp_path, text)]
    assert sorted(map(repr, read(tmp_path, "".join(CLEAN.values())))) == sorted(alone)


@settings(max_examples=300, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(CLEAN.values())), st.data())
def test_a_damaged_log_gives_defined_finite_metrics_or_a_message(tmp_path, text, data):
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.sampled_from([0, 1, 3, 20, len(text)]))
    insert = data.draw(st.sampled_from(["", "\n", "0", "-", "e99", "9" * 400, "nan", '"', "{", "]", "|", "\0"]))
    try:
        runs = read(tmp_path, text[:start] + insert + text[end:])
    except InputError as error:
        assert "result.log" in str(error)
        return
    for run in runs:
        assert {*run.summaries, *run.samples, *codes(run)} <= CATALOG.keys()
        assert all(math.isfinite(summary.value) for summary in run.summaries.values())


def test_an_unknown_format_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="holds no result") as raised:
        read(tmp_path, BANNER)
    assert all(known.TITLE in str(raised.value) for known in importers.FORMATS)
    with pytest.raises(InputError, match="it is a LiteRT model"):
        read(tmp_path, "\x1c\0\0\0TFL3\0\0")


def test_a_broken_line_is_reported(tmp_path):
    broken = text_json()[:-20] + "\n" + text_json()[-20:]
    with pytest.raises(InputError, match="1 entry that is cut short, wrapped"):
        read(tmp_path, broken)
    [run] = read(tmp_path, observer("NET", 1) + observer("NET", 2)[:-4])
    assert (run.samples, codes(run)) == ({"latency": [1000]}, ["damaged-result"])


@pytest.mark.parametrize(
    "log",
    [
        text_json(SCALING_FACTOR_UNITS_PER_SECOND=0),
        text_json(prompt_tokens=10**400),
        onnx_profile(("model_run", 0, 1e99)),
        LLAMA_CSV.replace('"100"', "9" * 400),
    ],
)
def test_impossible_numbers_are_damage(tmp_path, log):
    with pytest.raises(InputError, match="not as the tool writes them"):
        read(tmp_path, log)


@pytest.mark.parametrize("name", ["litert", "litert summary"])
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_line_that_ends_within_a_time_gives_no_shorter_time(tmp_path, name, end):
    def times(text):
        with suppress(InputError):
            found = [summary for run in read(tmp_path, text) for summary in run.summaries.values()]
            return {each for summary in found for each in (summary.value, summary.min, summary.max)}
        return set()

    log = CLEAN[name]
    right = times(log)
    assert times(log.rstrip()) == right
    for cut in re.finditer(r"(first|curr|min|max|avg)=\d", log):
        assert times(log[: cut.end()] + end) <= right, cut


def test_a_soak_test_becomes_one_case(tmp_path):
    log = "".join(text_json(decode=800 + index) for index in range(101)) + text_json(prompt_tokens=5)
    pooled, other = read(tmp_path, log)
    assert pooled.samples["decode_rate"] == pytest.approx([40e3 / (800 + index) for index in range(101)])
    assert (codes(pooled), codes(other)) == (["pooled-runs"], [])


def test_pooled_means_are_weighted_by_their_counts(tmp_path):
    longer = litert().replace("5000", "8000").replace("count=50", "count=2500")
    [pooled] = read(tmp_path, litert() * 100 + longer)
    latency = pooled.summaries["latency"]
    assert (latency.value, latency.statistic, latency.count, latency.stddev) == (6e6, "mean", 7500, None)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(importers, "MAX_CASES", 2)
    with pytest.raises(InputError, match="3 unlike runs, over the limit of 2"):
        read(tmp_path, "".join(observer(name, 1) for name in "abc"))
    with pytest.raises(InputError, match="holds no result"):
        read(tmp_path, '{"a":' * 10_000 + '"avg_ts": 1')
    with (tmp_path / "huge.log").open("wb") as stream:
        stream.truncate(2**30 + 1)
    with pytest.raises(InputError, match="over the limit of 1 GiB"):
        importers.read_runs(tmp_path / "huge.log")


@pytest.mark.parametrize(
    "text",
    [
        "Test Case '-[A.B testX]' measured [Time, seconds] average: 0,012, values: [0,011000, 0,013000]\n",
        "Inference timings in us: Init: 1,200, Inference (avg): 1,500.25\n",
    ],
)
def test_a_comma_within_a_number_gives_no_wrong_value(tmp_path, text):
    with pytest.raises(InputError, match="holds no result"):
        read(tmp_path, text)


def test_a_spread_or_count_of_minus_one_is_absent(tmp_path):
    line = '{"type": "NET", "unit": "ms", "metric": "latency", "num_runs": -1, "summary": {"mean": 2, "stdev": -1}}'
    (run,) = read(tmp_path, f"Caffe2Observer {line}\n")
    latency = run.summaries["latency"]
    assert (latency.value, latency.count, latency.stddev) == (2e6, None, None)


def test_lists_nested_without_end_are_refused(tmp_path):
    with pytest.raises(InputError, match="nests deeper"):
        read(tmp_path, '{"avg_ts": 1, "x": ' + "[" * 100_000 + "]" * 100_000 + "}")


@pytest.mark.parametrize("prefix", [prefix for prefix in PREFIXES if "tflite" in prefix or "( 1234)" in prefix])
def test_benchmarks_that_write_at_once_are_told_apart_by_process(tmp_path, prefix):
    logs = {"1234": litert("a.tflite", 1), "777": litert("b.tflite", 4).replace("5000", "6000")}
    lines = [each_line(prefix.replace("1234", process))(log).splitlines(True) for process, log in logs.items()]
    mixed = "".join(line for pair in zip(*lines, strict=True) for line in pair)
    assert read(tmp_path, mixed) == read(tmp_path, "".join(logs.values()))
