"""The Java runner on a desktop JVM."""

import json
import subprocess

import msgspec
import psutil
import pytest
from android_tools import java_runner, probing
from conformance import Conformance, Specimen, play
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from fairlap import protocol
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import quantity
from fairlap.runtimes.executorch.formats.text_stats import TextStats, text_metrics

pytestmark = pytest.mark.android

TEXT = [
    ("setup", {"engine": "ExecuTorch", "text": True}),
    ("load", {"model": "m", "tokenizer": "t", "longest_prompt": 127}),
]


class TestJavaRunner(Conformance):
    times_its_overhead = False

    @pytest.fixture
    def specimen(self, zoo):
        # Its memory plan overwrites the input.
        given, right = (load_file(zoo / f"cnn_portable.{side}.safetensors")["0"] for side in ("in", "out"))
        return Specimen(zoo / "cnn_portable.pte", given, right)

    @pytest.fixture
    def runner(self, specimen):
        return java_runner(specimen.model)

    def test_it_refuses_what_it_would_get_wrong(self, runner, opening):
        setup, _, load, given = opening
        commands = [setup, ("load", {**load[1], "state": (0, 0, 4)}), load, ("run", {})]
        halves = {**given[1], "dtype": "bfloat16", "shape": (*given[1]["shape"], 2)}
        answers = play(runner, [*commands, ("input", halves)])
        assert [answer.get("error") for answer in answers[2:]] == ["NotInJava", None, "InvalidState", "NotInJava"]


@pytest.mark.parametrize("sliding", ["false", "true"])
def test_token_counts_however_seqlen_is_counted(zoo, sliding):
    runner = java_runner(zoo / "mlp.pte", f"-Dsliding={sliding}")
    lengths = [1, 2, 9, 64, 127]
    generations = [("generate", {"prompt": "Once upon a time", "tokens": n, "temperature": 0}) for n in (1, 10)]
    counts = [("count", {"text": "a " * n}) for n in lengths]
    too_long = [("count", {"text": "a " * 200}), ("generate", {"prompt": "a " * 200, "tokens": 1, "temperature": 0})]
    answers = play(runner, [*TEXT, *counts, *generations, *too_long])
    assert [answer["tokens"] for answer in answers[3:8]] == lengths
    one, ten = (msgspec.convert(answer, protocol.Generated) for answer in answers[8:10])
    assert (one.stats["generated_tokens"], ten.stats["generated_tokens"], len(ten.pieces)) == (0, 9, 7)
    assert ten.pieces[0] == "né".encode() and not ten.times
    assert answers[10] == {} and answers[11]["error"] == ("InvalidArgument" if sliding == "true" else "LongPrompt")


def test_a_thread_count_that_has_left_the_log_is_not_made_up(zoo):
    runner = java_runner(zoo / "mlp.pte", "-Dlogged=16")
    *_, refused, _, loaded = play(runner, [("setup", {**TEXT[0][1], "threads": 3}), TEXT[1], *TEXT])
    assert refused["error"] == "FixedThreads" and list(loaded) == ["time"]


@pytest.fixture(scope="module")
def probe():
    with probing() as ask:
        yield ask


_STAMP = st.just(0) | st.integers(1_798_000_000_000, 1_798_000_100_000)


@given(
    st.fixed_dictionaries(
        {"prompt_tokens": st.integers(0, 10**6), "generated_tokens": st.integers(0, 10**6)},
        optional={
            **{name: _STAMP for name in TextStats.__struct_fields__ if name.endswith("_ms")},
            "SCALING_FACTOR_UNITS_PER_SECOND": st.sampled_from([1000, 10**6, 7]),
        },
    )
)
def test_the_same_statistics_give_the_same_rates_in_java_and_python(probe, stats):
    assert probe("metrics", json.dumps(stats)) == text_metrics(msgspec.convert(stats, TextStats))


def test_every_statistic_has_a_final_field_of_its_own(probe):
    names = (
        "prompt_tokens generated_tokens model_load_start_ms model_load_end_ms inference_start_ms inference_end_ms "
        "model_execution_start_ms model_execution_end_ms prompt_eval_end_ms first_token_ms aggregate_sampling_time_ms "
        "aggregate_model_execution_time_ms gpu_total_bytes gpu_free_before_load_bytes gpu_free_after_load_bytes "
        "gpu_free_after_generate_bytes gpu_peak_usage_mb"
    )
    stats = {name: 1_798_000_000_000 + place for place, name in enumerate(names.split())} | {"gpu_peak_usage_mb": 0.5}
    rates = {"prefill_token_per_sec": 1.5e-7, "decode_token_per_sec": 20, "SCALING_FACTOR_UNITS_PER_SECOND": 1000}
    found = {name.lower(): value for name, value in probe("fields", json.dumps(stats | rates | {"new": 4})).items()}
    for name, value in stats.items():
        assert str(value) in found[name.replace("_", "")]
    assert "[1.5E-7]" in found["prefilltokenspersecond"] and "[20.0]" in found["decodetokenspersecond"]
    assert "new=4" in found["fields"]
    assert probe("fields", '{"prompt_tokens":1,"generated_tokens":2}')["gpuTotalBytes"] == "OptionalLong.empty"
    for broken in ("", "{}", '{"prompt_tokens":1,"generated_tokens":2,"first_token_ms":17'):
        assert "error" in probe("metrics", broken)


def test_a_mapped_model_is_neither_private_memory_nor_code(probe):
    mappings = [
        ("r--p 00000000 fe:00 71   /lib/a b.so", 40, 8, 0),
        ("r-xp 0000a000 fe:00 71   /lib/a b.so", 100, 0, 0),
        ("r--s 00000000 fe:00 72   /data/model.pte", 9000, 0, 0),
        ("rwxp 00000000 00:00 0 ", 500, 500, 60),
    ]
    form = "a000-f000 {}\nRss:  {} kB\nAnonymous:  {} kB\nSwap:  {} kB\nSwapPss:  1 kB\nVmFlags: rd\n"
    assert probe("held", "".join(form.format(*each) for each in mappings)) == {"own": 568 * 1024, "code": 132 * 1024}


@pytest.mark.parametrize("mode", ["read", "map"])
def test_the_load_mode_reaches_the_library(zoo, mode):
    model = zoo / "cnn_portable.pte"
    runner = java_runner(model, load_mode=mode)
    with subprocess.Popen(runner.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as java:
        java.stdin.write(protocol.encode("setup", runner.setup) + protocol.encode("load", runner.load))
        assert "time" in [json.loads(java.stdout.readline()) for _ in range(3)][-1]
        assert any(each.path == str(model) for each in psutil.Process(java.pid).memory_maps()) == (mode == "map")


def test_a_text_model_can_be_read(zoo):
    load = protocol.encode(*TEXT[0]) + protocol.encode("load", {**TEXT[1][1], "map": False})
    done = subprocess.run(java_runner(zoo / "mlp.pte").program, input=load, capture_output=True, check=True)
    assert b"load mode 0" in done.stderr


def test_swap_is_memory(probe):
    status = "VmHWM:\t 5100000 kB\nVmRSS:\t 5000000 kB\nRssAnon:\t 7 kB\nVmSwap:\t 1200000 kB\n"
    assert probe("memory", status) == {"current": 6_200_000 * 1024, "peak": 6_200_000 * 1024}


@given(
    st.floats(0.01, 1e13) | st.sampled_from([999.5, 999_500.0, 1.125, 99.95]), st.sampled_from(["ns", "bytes", "1/s"])
)
def test_the_app_rounds_as_the_host_does(probe, value, unit):
    assert probe("quantity", repr(value), unit=unit)["text"] == quantity(value, unit)


def test_the_app_uses_the_catalogs_words(probe):
    entries = [entry for entry in CATALOG.values() if entry.kind == "metric"]
    rows = probe("table", ",".join(entry.name for entry in entries))["text"].splitlines()
    assert len(rows) == 11
    assert set(rows) <= {f"{entry.title:21}{quantity(1234, entry.unit)}" for entry in entries}
