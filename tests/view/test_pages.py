import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import TESTS
from hypothesis import given
from hypothesis import strategies as st
from sample_reports import (
    KINDS,
    comparison,
    generation,
    history,
    many_cases,
    noisy,
    page_of,
    profile,
    sweep,
    two_profiles,
)
from scripted import MS, record_of, report_of

from fairlap.profiling.files import render_chrome_trace
from fairlap.record import store
from fairlap.record.observations import Series
from fairlap.verdicts.timeline import report_timeline
from fairlap.view.charts import axis

CONVNET = TESTS.parent / "examples" / "convnet.pte"


def text_of(page, name="main"):
    inside = re.search(f"<{name}>(.*)</{name}>", page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inside)).split())


def written(name="page.html"):
    return Path(name).read_text("utf-8")


@pytest.fixture
def saved(tmp_path):
    store.save(record_of({"a.pte": 2 * MS}, seconds=0.1), tmp_path / "a.fairlap")
    return "a.fairlap"


@pytest.mark.parametrize(
    ("make", "answer"),
    [
        (profile, r'net takes [12]\.\d\d ms an inference\. 38% of its traced time goes to .*"convolution"\.'),
        (two_profiles, r'prefill takes 9\.00 ms an .*"convolution"\. decode takes 1\.00 ms an .*"convolution"\.'),
        (comparison, r"Gate failed\. Slower: latency \+(19|20)\.\d% \(.*\)\."),
        (sweep, r"net is fastest on 2 threads\."),
        (many_cases, r"The fastest is net 2: latency 2\.0\d ms\. net 1 could not be measured\."),
        (generation, r"net writes 50\.0 tokens a second, the first after 100 ms\."),
        (history, r"One step, in net: Latency \+(49|50)\.\d% at .* 55555555\."),
    ],
)
def test_a_page_leads_with_the_answer(make, answer):
    assert re.fullmatch(answer, text_of(page_of(make()), "h1"))


@pytest.mark.parametrize(("ms", "beyond"), [(2.06, False), (2.2, True)])
def test_a_ratio_is_drawn_on_its_side_of_the_gate(ms, beyond):
    page = page_of(report_of({"a": 2 * MS, "b": ms * MS}, seconds=0.5, gate=0.05))
    gate, ratio = re.search(r'class="dashed bad" x1="([\d.]+)%.*?cx="([\d.]+)%', page).groups()
    assert (float(ratio) > float(gate)) == beyond


def test_another_tools_mean_is_called_one():
    report = profile()
    report.cases[0].metrics["latency"].statistic = "mean"
    assert "an inference on average." in text_of(page_of(report), "h1")


def test_a_few_profiles_are_open_and_many_cases_folded():
    assert [page_of(make()).count("<details open") for make in (two_profiles, many_cases)] == [2, 0]


def test_sides_of_unlike_kinds_have_a_page():
    report = comparison()
    del report.cases[1].metrics["latency"], report.comparisons[0]
    report.cases[1].timeline, report.cases[1].histogram = [], None
    assert "Distribution" in text_of(page_of(report))


def test_history_gives_the_commit_of_every_point():
    text = text_of(page_of(history()))
    assert all(f"{day}" * 8 in text for day in range(8))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("home", ["/home/ada", "/home/o'hara & co"])
def test_a_page_holds_no_home_folder_and_no_control_character(kind, home, monkeypatch):
    monkeypatch.setenv("HOME", home)
    page = html.unescape(page_of(KINDS[kind](f"{home}/net\x1b\u202e")))
    assert home not in page and "\x1b" not in page and "\u202e" not in page and "net\\x1b\\u202e" in page


@pytest.mark.data
@pytest.mark.parametrize("name", ["cells.csv", "lines.txt"])
def test_a_page_quotes_no_cell(fairlap, name):
    for file, kinds in ((f"old-{name}", 2), (name, 4)):  # Drift is about the categories that came and went.
        rows = [f"zebra{n % kinds},walrus number {n} swims far out to sea,ada{n}@example.org\n" for n in range(200)]
        Path(file).write_text("kind,story,mail\n" + "".join(rows))
    options = ("--keep-values", "--show-personal", "--json", "--html", "page.html")
    assert "walrus" in fairlap("data", name, "--against", f"old-{name}", *options).stdout
    assert not re.search("zebra|walrus|example.org", written())


@pytest.mark.data
@pytest.mark.parametrize(
    "values",
    [[], [3.5], [7, 7, 7], [np.nan, np.inf], [-1.7e308, 1.7e308], [5e-324, 1e-323], [2**62, 2**62 + 1], [True, False]],
    ids=str,
)
def test_odd_tensors_have_pages(fairlap, values):
    np.save("odd.npy", np.array(values))
    assert fairlap("data", "odd.npy", "--against", "odd.npy", "--html", "page.html").exit_code == 0
    assert not re.search(r'="[^"]*\b(nan|inf)\b', written())


def test_each_command_writes_its_page(fairlap, saved):
    stats = dict.fromkeys(["model_load_start_ms", "model_load_end_ms", "inference_start_ms"], 1000) | {
        "prompt_eval_end_ms": 1250,
        "first_token_ms": 1250,
        "inference_end_ms": 2250,
        "prompt_tokens": 10,
        "generated_tokens": 20,
        "SCALING_FACTOR_UNITS_PER_SECOND": 1000,
    }
    Path("tool.log").write_text(f"PyTorchObserver {json.dumps(stats)}\n")
    for command, says in [
        (("profile", CONVNET, "--time", "0.2"), "of its traced time goes to"),
        (("inspect", CONVNET), "XnnpackBackend runs"),
        (("import", "tool.log", "--markdown"), "writes 20.0 tokens a second"),
        (("report", saved, "--json"), "a.pte takes 2.00 ms"),
        (("history",), "Too few runs"),
    ]:
        outcome = fairlap(*command, "--html", "out/page.html")
        assert outcome.exit_code == 0 and "Page: out/page.html" in outcome.stderr and "<html" not in outcome.stdout
        assert says in text_of(written("out/page.html"), "h1")


def test_a_failed_gate_still_has_its_page(fairlap):
    store.save(record_of({"a": 2 * MS, "b": 3 * MS}, seconds=0.2), Path("pair.fairlap"))
    assert fairlap("compare", "pair.fairlap", "--gate", "5%", "--html", "page.html").exit_code == 1
    assert "Gate failed" in text_of(written(), "h1")


@pytest.mark.parametrize("path", ["model.pte", "index.html", "folder", "model.pte/page.html"])
def test_a_bad_path_is_refused_before_measuring(fairlap, path):
    Path("folder").mkdir()
    kept = {"model.pte": CONVNET.read_bytes(), "index.html": b"<!doctype html>\n<p>Written by hand"}
    for name, content in kept.items():
        Path(name).write_bytes(content)
    outcome = fairlap("run", "model.pte", "--html", path)
    assert outcome.exit_code == 2 and path in outcome.stderr and not Path(".fairlap").exists()
    assert {name: Path(name).read_bytes() for name in kept} == kept


def test_the_page_never_replaces_its_own_record(fairlap):
    assert fairlap("run", CONVNET, "--time", "0.1", "--save", "both", "--html", "both").exit_code == 2
    assert not Path("both").exists()


def test_operators_that_read_zero_follow_each_other_in_the_timeline():
    """Perfetto would stack slices of no length inside each other."""
    events = json.loads(render_chrome_trace(profile(instant=range(4))))["traceEvents"]
    assert min(event["dur"] for event in events if event["ph"] == "X") > 0


def test_thinning_keeps_every_launch_and_every_spike():
    record = record_of({"a": noisy(2)}, seconds=0.1)
    samples = np.repeat([1000, 2000, 3000, 4000], 250_000)
    samples[[123_456, 999_999]] = 10**9, 1
    blocks = np.array([(launch, turn, 125_000) for launch in range(4) for turn in range(2)])
    timeline = report_timeline(
        record, Series(samples=record.add_array("s", samples), blocks=record.add_array("b", blocks))
    )
    assert [(each.round, each.count, each.median) for each in timeline] == [
        (n, 250_000, 1000 * (n + 1)) for n in range(4)
    ]
    assert sum(len(each.points) for each in timeline) == 400
    assert (max(timeline[0].max), timeline[3].min[-1], set(timeline[0].points)) == (10**9, 1, {1000})


@given(st.lists(st.floats(0, 1e12), min_size=1, max_size=3), st.sampled_from(["ns", "bytes", "count", "1/s", "dB"]))
def test_an_axis_holds_its_values_and_tells_its_ticks_apart(values, unit):
    scale = axis(values, unit)
    assert scale.low <= min(values) and max(values) <= scale.high
    assert len(set(scale.ticks.values())) == len(scale.ticks) <= 7
