import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlap.catalog.units import change, quantity, span
from fairlap.cli.commands import COMMANDS, cli
from fairlap.outputs.document import about_output
from fairlap.reports import OutputReport
from fairlap.view.escaping import plain
from fairlap.view.markdown import _code as code
from fairlap.view.markdown import _escape as escape

HOSTILE = "[red]a|b`c <img src=x> \x1b[2J\n@team.pte"


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (999, "ns", "999 ns"),
        (999_700, "ns", "1.00 ms"),
        (4_451_000, "ns", "4.45 ms"),
        (1.5e12, "ns", "1,500 s"),
        (34e6, "bytes", "34.0 MB"),
        (0, "bytes", "0 B"),
        (0.027, "share", "2.7%"),
        (0.0001, "share", "<0.1%"),
        (0.9996, "share", "99.9%"),
        (1, "share", "100.0%"),
    ],
)
def test_quantities(value, unit, text):
    assert quantity(value, unit) == text


def test_only_all_is_shown_as_100_percent():
    output = OutputReport(dtype="", shape=(), against="a", equal_share=0.99999, top1_agreement=0.999, top5_agreement=1)
    assert about_output(output) == "99.9% equal, top-1 99%, top-5 100%"


def test_only_nothing_is_100_percent_less():
    assert list(map(change, (0, 0.0004, 0.5, 0.99999, 2.5))) == ["-100.0%", "0.0004×", "-50.0%", "+0.0%", "2.50×"]


def test_an_intervals_ends_are_told_apart():
    assert span(4_451_000, 4_454_000, "ns") == "4.451 to 4.454 ms"
    assert span(990_000, 1_020_000, "ns") == "990 µs to 1.02 ms"


@given(st.text())
def test_text_stays_on_its_line(text):
    for written in (plain(text), escape(text), code(text)):
        assert not set(written) & set("\x1b\n\r\x9b\u202e")


def test_names_stay_text(fairlap, zoo):
    shutil.copy(zoo / "mlp.pte", HOSTILE)
    shown = fairlap("compare", zoo / "mlp.pte", HOSTILE, "--time=0.05", "--gate=5%", "--save=r").stdout
    assert "[red]a|b`c" in shown and "\\x1b[2J\\n@team.pte" in shown and "\x1b" not in shown
    quoted = "`` [red]a|b`c <img src=x> \\x1b[2J\\n@team.pte against mlp.pte ``"
    assert quoted in fairlap("report", "r", "--markdown").stdout
    assert escape("<b>|@a") == "\\<b\\>\\|@\u2060a"


def test_every_forms_answer_says_when_outputs_differ(fairlap, zoo):
    pair = zoo / "cnn.pte", zoo / "cnn_int8.pte"
    shown = fairlap("compare", *pair, "--tolerance=200", "--time=0.05", "--save=r", "--html=r.html").stdout
    for text in (shown, fairlap("report", "r", "--markdown").stdout, Path("r.html").read_text()):
        assert ". Its outputs differ." in " ".join(text.split())
    assert "outputs differ" in fairlap("compare", "r").stdout
    assert "outputs differ" not in fairlap("compare", "r", "--tolerance=auto").stdout


def test_every_report_has_both_printed_forms():
    options = {name: {flag for each in cli.get_command(None, name).params for flag in each.opts} for name in COMMANDS}
    lacking = {name for name, flags in options.items() if not {"--json", "--markdown"} <= flags}
    assert lacking == {"explain", "scheduler", "worker"}


def test_shared_options_look_alike_and_fit_the_help(fairlap):
    looks = {}
    for name, command in cli.commands.items():
        assert "<=" not in fairlap(name, "--help").stdout
        for each in command.params:
            looks.setdefault(each.opts[-1], set()).add(each.make_metavar(click.Context(command)))
    assert {flag for flag, found in looks.items() if flag.startswith("--") and len(found) > 1} == {
        "--etrecord",  # `export` writes one, and `profile` is given one.
        "--name",  # Of an export, and of a worker's host.
    }
    assert "Did you mean 'compare'?" in fairlap("compaer").stderr


@pytest.mark.parametrize(
    ("word", "name"),
    [("p95", "latency_p95"), ("Spread", "spread"), ("change", "ratio"), ("unclear", "verdict"), ("dB", "sqnr_db")],
)
def test_a_word_in_a_report_is_explained(fairlap, word, name):
    assert [entry["name"] for entry in json.loads(fairlap("explain", word, "--json").stdout)] == [name]


def test_markdown_has_no_colour_and_no_way_out_of_its_code(fairlap, zoo, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    shutil.copy(zoo / "mlp.pte", "a```b.pte")
    text = fairlap("inspect", "a```b.pte", "--markdown").stdout
    assert "```` a```b.pte ````" in text and text.startswith("## a\\`\\`\\`b.pte is a") and "\x1b" not in text


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_a_pipe_gets_plain_text_in_80_columns(zoo, tmp_path, encoding):
    command = [sys.executable, "-m", "fairlap", "compare", zoo / "cnn.pte", zoo / "cnn_int8.pte", "--time=0.05"]
    environment = os.environ | {"PYTHONIOENCODING": encoding, "COLUMNS": "80"}
    done = subprocess.run(command, capture_output=True, cwd=tmp_path, env=environment, text=True, check=True)
    *lines, _device, _record = done.stdout.splitlines()
    assert "Latency" in done.stdout and "\x1b" not in done.stdout + done.stderr and max(map(len, lines)) <= 80
    assert "Round 1" in done.stderr and "Round" not in done.stdout


def test_help_loads_nothing_heavy():
    program = "import sys; from fairlap.cli.main import cli; cli(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "Measure" in loaded and not {"numpy", "rich", "scipy", "torch"} & set(loaded)


def test_windows_is_told_plainly(fairlap, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    outcome = fairlap("explain")
    assert outcome.exit_code == 2 and "Windows isn't supported" in outcome.stderr
