"""The numbers of `fairlap llm`, from workers whose tokens arrive exactly when a script says."""

import base64
import shutil
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import MS, Script, ScriptedChannel, ScriptedDevice

from fairlap.benchmark.reporting import build_report
from fairlap.errors import InputError
from fairlap.formats.companions import companion
from fairlap.generation.prompts import exact_prompt
from fairlap.record import store
from fairlap.runtimes.executorch.formats.text_stats import TextStats, text_metrics

pytestmark = pytest.mark.llm
EPOCH_MS = 1_800_000_000_000


@dataclass
class Model:
    first: float = 100 * MS
    gap: object = 50 * MS  # ns, or a function of the context and the threads.
    pieces: tuple = (b" word",) * 64  # It ends after them.
    memory: int = 20_000_000


class TextChannel(ScriptedChannel):
    def on_setup(self, threads=1, cpus=None):
        return super().on_setup(threads)

    def on_load(self, model, **others):
        self.model = self.device.models[Path(model).resolve().name]
        return super().on_load()

    def on_memory(self):
        held = 400_000_000 + (self.model.memory if self.loaded else 0)
        return {"current": held, "peak": held}

    def receive(self, timeout):
        if self.line is None:
            return b'{"protocol":1,"runner":"scripted","abilities":["generate"]}'
        return super().receive(timeout)

    def on_construction(self):
        return {"time": 30 * MS}

    def on_count(self, text):
        return {"tokens": len(text.split())}

    def on_generate(self, prompt, tokens, temperature):
        pieces, gap = self.model.pieces[: int(tokens)], self.model.gap
        gaps = [
            gap(len(prompt.split()) + place, self.threads) if callable(gap) else gap for place in range(1, len(pieces))
        ]
        times = [round(time) for time in accumulate([self.model.first, *gaps])]
        start = self.device.clock * 1e9
        self.device.clock += times[-1] / 1e9
        began, first, last = (EPOCH_MS + (start + time) // MS for time in (0, times[0], times[-1]))
        stats = {
            "prompt_tokens": len(prompt.split()),
            "generated_tokens": len(gaps),
            "inference_start_ms": began,
            "prompt_eval_end_ms": first,
            "first_token_ms": first,
            "inference_end_ms": last,
            "aggregate_sampling_time_ms": 4 * (self.device.calls % 4 == 0),
            "aggregate_model_execution_time_ms": last - began,
        }
        self.device.calls += 1
        return {"stats": stats, "times": times, "pieces": [base64.b64encode(piece).decode() for piece in pieces]}


class TextDevice(ScriptedDevice):
    def start(self, runner, threads):
        return TextChannel(self, "text", Script(0))


@pytest.fixture
def llm(tiny_llama, fairlap, tmp_path, monkeypatch):
    """Runs the command on scripted models, which are called a.pte, b.pte and so on."""

    def call(models, *arguments):
        device = TextDevice()
        device.models = dict(zip(("a.pte", "b.pte", "c.pte"), models, strict=False))
        monkeypatch.setattr("fairlap.benchmark.measuring.open_device", lambda name: nullcontext(device))
        for name in device.models:
            shutil.copy(tiny_llama, name)
        return fairlap("llm", *device.models, "--tokenizer", companion(tiny_llama, "tokenizer"), *arguments)

    return call


def values(case):
    return {name: metric["value"] for name, metric in case["metrics"].items()}


def test_tokens_at_100_150_and_200_ms(llm):
    case = llm([Model()], "--prompt-tokens", 10, "--new-tokens", 3, "--json").case
    expected = {"time_to_first_token": 100 * MS, "decode_rate": 20, "prefill_rate": 100, "token_latency": 50 * MS}
    assert expected.items() <= values(case).items() and values(case)["decoded_tokens"] == 2
    assert [token["time"] for token in case["generation"]["tokens"]] == [100 * MS, 150 * MS, 200 * MS]


def test_spans_under_the_runners_millisecond_are_still_right(llm):
    found = values(llm([Model(0.3 * MS, 0.02 * MS)], "--prompt-tokens", 3, "--time", 0.5, "--json").case)
    assert (found["time_to_first_token"], found["prefill_rate"]) == (0.3 * MS, 10_000)
    assert found["decode_rate"] == pytest.approx(50_000)


def test_long_spans_are_the_runners_own():
    stamps = {"inference_start_ms": 1000, "first_token_ms": 1200, "prompt_eval_end_ms": 1200, "inference_end_ms": 1700}
    stats = TextStats(prompt_tokens=8, generated_tokens=1, **stamps)
    assert text_metrics(stats, [200_400_000, 700_100_000]) == text_metrics(stats)


def test_sampling_time_counts_the_generations_that_read_zero(llm):
    metrics = llm([Model()], "--new-tokens", 3, "--time", 60, "--json").case["metrics"]
    assert metrics["sampling_time"]["value"] == pytest.approx(MS, rel=0.2)
    assert metrics["model_execution_time"]["value"] == pytest.approx(200 * MS, rel=0.001)


def test_one_new_token_has_no_decode_rate(llm):
    outcome = llm([Model(), Model()], "--new-tokens", 1, "--gate", "5%", "--save", "r", "--json")
    assert {"decode_rate", "token_latency"}.isdisjoint(outcome.case["metrics"])
    assert values(outcome.case)["decoded_tokens"] == 0 and outcome.exit_code == 0


def test_an_early_end_is_counted_as_what_it_was(llm):
    outcome = llm([Model(pieces=(b"a",) * 5)], "--new-tokens", 30, "--json")
    assert (values(outcome.case)["decoded_tokens"], values(outcome.case)["decode_rate"]) == (4, 20)
    assert outcome.warnings == ["ended-early"] and "after 5 of the 30" in outcome.json["warnings"][0]["message"]


def test_decoding_slows_as_the_context_fills(llm, fairlap):
    model = Model(gap=lambda context, threads: (10 + context) * MS)
    outcome = llm([model], "--prompt-tokens", "40,10", "--new-tokens", 13, "--save", "r", "--json")
    short, long = outcome.json["cases"]
    assert (short["label"], long["label"]) == ("a.pte, prompt 10", "a.pte, prompt 40")
    assert values(long)["decode_rate"] == pytest.approx(1000 / 56.5)
    slowdown = short["generation"]["context_slowdown"]
    assert slowdown["early"] == {"first_context": 11, "last_context": 13, "token_latency": 22 * MS}
    assert slowdown["late"] == {"first_context": 20, "last_context": 22, "token_latency": 31 * MS}
    assert slowdown["ratio"] == pytest.approx(31 / 22)
    for form in ([], ["--markdown"]):
        shown = " ".join(fairlap("report", "r", *form).stdout.replace("|", "").split())
        assert "22.0 ms a token at 11–13 tokens, 31.0 ms at 20–22: +40.9%" in shown
        assert "a.pte, prompt 40 100 ms 400/s 17.7/s" in shown


def test_sweeps_pair_like_with_like(llm):
    model = Model(gap=lambda context, threads: {1: 40, 3: 35, 5: 3000}[threads] * MS)
    report = llm([model, model], "--prompt-tokens", "4,8", "--threads", "1,3,5", "--new-tokens", 3, "--json").json
    assert len(report["cases"]) == 12 and {each["verdict"] for each in report["comparisons"]} == {"same"}
    assert all(each["new"] == each["base"].replace("a.pte", "b.pte") for each in report["comparisons"])
    assert [(sweep["best"], sweep["cliffs"]) for sweep in report["sweeps"]] == [(3, [5])] * 4


@pytest.mark.parametrize(
    ("new", "failed"),
    [
        (Model(pieces=(b"other",) * 64), set()),
        (Model(gap=55 * MS), {"decode_rate"}),
        (Model(first=110 * MS), {"time_to_first_token", "prefill_rate"}),
        (Model(memory=30_000_000), {"model_memory"}),  # The peak grows only 2%.
    ],
)
def test_the_gate(llm, new, failed):
    outcome = llm([Model(), new], "--gate", "5%", "--json")
    assert {check["check"] for check in outcome.json["gate"] if check["result"] != "pass"} == failed
    assert outcome.exit_code == bool(failed)


@pytest.mark.parametrize(
    ("base", "new", "gap", "exit_code"), [(64, 9, 50, 4), (64, 9, 60, 1), (9, 64, 60, 4), (9, 64, 50, 0), (9, 9, 50, 0)]
)
def test_a_gate_is_not_decided_in_favour_of_a_shorter_text(llm, base, new, gap, exit_code):
    outcome = llm([Model(pieces=(b"a",) * base), Model(pieces=(b"a",) * new, gap=gap * MS)], "--gate", "5%")
    assert outcome.exit_code == exit_code and ("--new-tokens 9" in outcome.stdout) == (exit_code == 4)


def test_another_installs_torch_is_not_the_models_memory(llm):
    llm([Model(), Model()], "--gate", "5%", "--save", "r")
    record = store.load(Path("r"))
    new = record.header.cases[1]
    new.runtime.build = "another"
    for launch in new.launches:
        launch.values |= {name: launch.values[name] + 140e6 for name in ("base_memory", "peak_memory")}
    report = build_report(record)
    assert report.exit_code == 0 and "model_memory" in {check.check for check in report.gate}


def test_where_texts_part(llm, fairlap):
    base = Model(pieces=(b"[red]", b"\x1b[2J", b" caf\xc3", b"\xa9", b"!"))
    new = Model(pieces=(*base.pieces[:3], b"\xa8", b"!"))
    cases = llm([base, new, base], "--new-tokens", 5, "--save", "r", "--json").json["cases"]
    expected = {"against": "a.pte", "token": 4, "shared": "[red]\x1b[2J caf", "base": "é!", "new": "è!"}
    assert [case["generation"].get("parting") for case in cases] == [None, expected, {"against": "a.pte"}]
    shown = fairlap("report", "r").stdout
    assert r'parts at token 4, after "[red]\x1b[2J caf"' in shown and "the same on both sides" in shown


def test_sampled_texts_are_not_compared(llm):
    assert "parting" not in llm([Model(), Model()], "--temperature", 0.8, "--json").case["generation"]


def test_saved_records_compare(llm, fairlap):
    llm([Model()], "--prompt", "one", "--save", "old")
    llm([Model(gap=100 * MS, pieces=(b" word", b"?") * 32)], "--prompt", "one", "--save", "new")
    llm([Model()], "--prompt", "two", "--save", "other")
    outcome = fairlap("compare", "old", "new", "--gate", "5%", "--json")
    assert outcome.exit_code == 1 and outcome.case["generation"]["parting"]["token"] == 2
    outcome = fairlap("compare", "old", "other", "--json")
    assert "unlike" in outcome.warnings and "parting" not in outcome.case["generation"]


@given(st.integers(1, 600), st.integers(1, 12), st.integers(0, 1))
def test_a_prompt_has_exactly_its_length(tokens, letters_a_token, leading):
    def count(text):
        return leading + sum(-(-len(word) // letters_a_token) for word in text.split())

    assert count(exact_prompt(count, tokens + leading)) == tokens + leading


@given(st.integers(1, 4000), st.integers(1, 12))
def test_the_search_keeps_every_word_that_fits_in_few_tries(tokens, letters_a_token):
    """The words decide the prompt's hash, which stored records are compared by. A try costs a phone a prefill."""
    tried = []

    def count_within_the_context(text):
        tried.append(sum(-(-len(word) // letters_a_token) for word in text.split()))
        return tried[-1] if tried[-1] <= tokens else None

    words = exact_prompt(lambda text: len(text.split()), tokens).split()
    totals = accumulate(-(-len(word) // letters_a_token) for word in words)
    fitting = sum(total <= tokens for total in totals)
    assert exact_prompt(count_within_the_context, tokens).split()[:fitting] == words[:fitting]
    assert len(tried) <= 40


def test_a_length_that_no_text_has():
    with pytest.raises(InputError, match="no text of exactly 7 tokens"):
        exact_prompt(lambda text: 2 * len(text), 7)
