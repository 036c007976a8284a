"""A metric is data: one definition is all that comparisons, gates, budgets, history and the three forms need."""

import html
import random
import re
from pathlib import Path

import pytest
from conftest import TESTS
from scripted import MS, record_of

from fairlap.catalog.entry import Entry, Words
from fairlap.catalog.index import CATALOG
from fairlap.record import store
from fairlap.suites.file import read_suite

CHARGE = Entry(
    "charge",
    "metric",
    "Charge",
    "What one inference draws from the battery.",
    unit="C",
    better="lower",
    words=Words("charge", "thriftier", "hungrier"),
    drift=0.01,
    gated=True,
    rank=-1,
    headline="draws {} an inference",
)
HITS = Entry(
    "hits", "metric", "Hits", "The share that hit.", unit="share", better="higher", compared_by="difference", gated=True
)


@pytest.fixture(autouse=True)
def defined(monkeypatch):
    for entry in (CHARGE, HITS):
        monkeypatch.setitem(CATALOG, entry.name, entry)


def saved(path, name, values, **criteria):
    """Saves a record whose cases have these values of one metric, each to within 0.1%."""
    record, noise = record_of(dict.fromkeys(values, 2 * MS), seconds=1, **criteria), random.Random(path)
    for case in record.header.cases:
        for launch in case.launches:
            launch.values[name] = values[case.label] * noise.uniform(0.999, 1.001)
    store.save(record, Path(path))
    return path


def forms(fairlap, *command):
    """Returns the text of the terminal, of Markdown and of the page, with nothing of their markup."""
    terminal, markdown = fairlap(*command, "--html", "page.html").stdout, fairlap(*command, "--markdown").stdout
    page = re.search("<main>(.*)</main>", Path("page.html").read_text(), re.S)[1]
    texts = terminal, re.sub(r"[*\\|`]", "", markdown), html.unescape(re.sub("<[^>]*>", " ", page))
    return [" ".join(text.split()) for text in texts]


def test_it_leads_a_run_in_its_own_unit(fairlap):
    for text in forms(fairlap, "report", saved("a.fairlap", "charge", {"a": 0.0021})):
        assert "a draws 2.10 mC an inference" in text and "Charge 2.10 mC" in text


@pytest.mark.parametrize(
    ("new", "code", "says"),
    [
        (0.0016, 0, r"Gate passed\. Thriftier: charge -20\.0% .*Charge is no worse"),
        (0.0020, 0, r"Gate passed\. The same charge: "),
        (
            0.0024,
            1,
            r"Gate failed\. Hungrier: charge \+20\.0% .*Charge is at least (19\.9|20)% worse, and 5% is allowed",
        ),
    ],
)
def test_it_is_compared_and_gated_in_its_own_words(fairlap, new, code, says):
    command = "compare", saved("pair.fairlap", "charge", {"a": 0.002, "b": new}), "--gate", "5%"
    assert fairlap(*command).exit_code == code
    for text in forms(fairlap, *command):
        assert re.search(says, text) and re.search(rf"Charge (\w+ )?2.00 mC {new * 1000:.2f} mC", text)


def test_separate_runs_are_allowed_its_own_drift(fairlap):
    old, new = saved("old.fairlap", "charge", {"a": 0.002}), saved("new.fairlap", "charge", {"b": 0.0022})
    verdicts = {each["metric"]: each["verdict"] for each in fairlap("compare", old, new, "--json").json["comparisons"]}
    assert (verdicts["charge"], verdicts["latency"]) == ("worse", "unclear")


@pytest.mark.parametrize(("base", "new", "code"), [(0.90, 0.87, 1), (0.90, 0.89, 0), (0, 0.5, 0)])
def test_a_share_is_compared_in_points(fairlap, base, new, code):
    command = "compare", saved("pair.fairlap", "hits", {"a": base, "b": new}), "--gate", "2%"
    outcome = fairlap(*command, "--json")
    [found] = [each for each in outcome.json["comparisons"] if each["metric"] == "hits"]
    assert outcome.exit_code == code and "ratio" not in found
    assert found["low"] <= found["difference"] == pytest.approx(new - base, abs=0.001)
    for text in forms(fairlap, *command):
        assert f"{100 * (new - base):+.1f} points" in text


@pytest.mark.parametrize(
    ("name", "written", "value", "result", "says"),
    [
        ("charge", "2.5 mC", 0.002, "pass", r"Charge is at most 2\.00\d mC, and the budget is 2\.5 mC\."),
        ("charge", "900 uC", 0.002, "fail", r"Charge is at least (1,99\d|2,000) µC, and the budget is 900 µC\."),
        ("hits", "85%", 0.9, "pass", r"Hits is at least (89\.9\d|90)%, and the budget is 85%\."),
        ("hits", "95%", 0.9, "fail", r"Hits is at most 90(\.\d+)?%, and the budget is 95%\."),
    ],
)
def test_a_suite_can_give_it_a_budget(fairlap, name, written, value, result, says):
    Path("suite.toml").write_text(f'models = "a.pte"\nbudgets = {{{name} = "{written}"}}')
    [table] = read_suite(Path("suite.toml"))
    record = saved("a.fairlap", name, {"a": value}, budgets=dict(table.spec.budgets))
    assert [check["result"] for check in fairlap("report", record, "--json").json["gate"]] == [result]
    for text in forms(fairlap, "report", record):
        assert re.search(says, text)


def test_history_finds_its_steps(fairlap):
    Path("runs").mkdir()
    for day, value in enumerate([0.002] * 5 + [0.003] * 3):
        saved(f"runs/{day}.fairlap", "charge", {"a": value})
    for text in forms(fairlap, "history", "runs"):
        assert re.search(r"Charge \+(49\.9|50\.\d)%", text) and "3.00 mC" in text


def test_only_its_own_package_tests_a_metrics_name():
    names = "|".join(name for name, entry in CATALOG.items() if entry.kind == "metric")
    tested = re.compile(rf'[=!]= "({names})"|"({names})" (?:not )?in |\bif \S+ (?:not )?in [(\[{{]"({names})"')
    strangers = []
    for path in (TESTS.parent / "src").rglob("*.py"):
        definitions = path.with_name("definitions.py")
        own = definitions.read_text() if definitions.exists() else ""
        found = ["".join(groups) for groups in tested.findall(path.read_text())]
        strangers += [path.parent.name for name in found if f'"{name}",' not in own]
    assert set(strangers) == {"tools"}  # A reader of another tool's log has to know which figures that tool prints.
