import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.data

TABLE = "ms,backend,day,mail,ok,none,[red]\x1b[2J\n" + "".join(
    f"{i * i / 4},{'cpu' if i % 3 else 'npu'},2026-01-{i + 1:02},u{i}@example.org,{i < 5},,{i}\n" for i in range(20)
)


def lines(outcome):
    assert outcome.exit_code == 0, outcome.stderr
    assert "\x1b" not in outcome.stdout
    return [" ".join(line.split()) for line in outcome.stdout.splitlines()]


def test_a_table_in_80_columns(fairlap, write, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    outcome = fairlap("data", write("t.csv", TABLE).name)
    shown = lines(outcome)
    assert "20 rows of 7 columns, with 0 duplicates. 100.0% of the rows have a null." in shown
    assert "ms 0 22.6 90.2 29.1 █▃▃▃▂▂▂▂▃▂" in shown
    assert {"backend string 2 cpu (13), npu (7)", "mail email 20 withheld"} < set(shown)
    assert "[red]\\x1b[2J" in outcome.stdout and max(map(len, outcome.stdout.splitlines())) <= 80


def test_a_lone_column_is_shown_in_full(fairlap, write):
    np.save("x.npy", np.arange(12.0).reshape(3, 4))
    assert {"Mean 5.50", "Standard deviation 3.61", "Kurtosis -1.20"} < set(lines(fairlap("data", "x.npy")))
    assert "Commonest words a (2), b (1)" in lines(fairlap("data", write("t.txt", "A b\na\n")))


@pytest.mark.parametrize("text", ["a,b\n", "a\n", "a\nNA\n", "a\ninf\n", "a\nx\n", "a\n2026-01-01\n", "a\ntrue\n"])
def test_the_smallest_tables(fairlap, write, text):
    path, other = write("t.csv", text), write("other.csv", "a\n1\n2\n")
    for arguments in ([path], [path, "--against", other], [other, "--against", path], [path, "--against", path]):
        assert any(line.split()[:1] == ["a"] for line in lines(fairlap("data", *arguments)))


def test_drift(fairlap, write):
    new, old = write("new.csv", "x,y\n" + "5,1\n" * 50), write("old.csv", "x,z\n" + "1,1\n" * 50)
    assert {"x 9.12 large median 1 → 5", "Added y", "Removed z"} < set(lines(fairlap("data", new, "--against", old)))


def test_a_saved_profile_is_shown_again(fairlap, write):
    path = write("t.csv", TABLE)
    live = fairlap("data", path, "--against", path, "--keep-values", "--save", "kept.fairlap", "--json").json
    assert fairlap("report", "kept.fairlap", "--json").json == live
    fairlap("data", path, "--save", "bare.fairlap")
    assert {"backend string 2 not in the record", "ms ≈20 ≈29 rounded"} < set(lines(fairlap("report", "bare.fairlap")))


def test_no_record_that_is_read_is_written_over(fairlap, write):
    path = write("t.csv", TABLE)
    fairlap("data", path, "--save", "base.fairlap")
    assert fairlap("data", path, "--against", "base.fairlap", "--save", "./base.fairlap").exit_code == 2


def test_an_option_for_another_kind_of_file(fairlap, write):
    assert "--channel-axis doesn't apply" in fairlap("data", write("t.csv", TABLE), "--channel-axis", 1).stderr


def test_explain(fairlap):
    assert "m₄/m₂²" in fairlap("explain", "kurtosis").stdout


def test_only_tables_need_the_extra(tmp_path, write):
    np.save(tmp_path / "x.npy", np.ones(3))
    write("t.csv", TABLE)
    program = "import sys; sys.modules['polars'] = None; from fairlap.cli.main import main; main()"
    tensor, table = (
        subprocess.run([sys.executable, "-c", program, "data", name], cwd=tmp_path, capture_output=True, text=True)
        for name in ("x.npy", "t.csv")
    )
    assert (tensor.returncode, table.returncode) == (0, 2) and "[data]" in table.stderr
