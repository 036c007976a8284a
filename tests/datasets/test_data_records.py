"""A record gives no small data set away, says what it withholds, and still shows drift."""

import json
import re
import zipfile
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlap.datasets.stats.describe import describe
from fairlap.datasets.stats.outline import outline, outline_bins
from fairlap.datasets.stored import digest

pytestmark = pytest.mark.data


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "born": pl.Series(rng.choice(np.arange(-9000, -1000), rows, replace=False), dtype=pl.Int32).cast(pl.Date),
            "account": rng.integers(10**9, 10**10, rows),
            "pay": rng.uniform(1e5, 9e5, rows).round(2),
        }
    )


def stored(path="saved.fairlap"):
    return json.loads(zipfile.ZipFile(path).read("header.json"))["data"]


def numbers_in(part):
    return set(map(float, re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", json.dumps(part))))


def secrets(frame):
    frame = frame.with_columns(pl.col("born").cast(pl.Datetime("us")).cast(pl.Int64))
    return {float(value) for column in frame for value in (*column, column.sum(), column.mean())}


@pytest.mark.parametrize(("rows", "repeats"), [(1, 1), (3, 1), (60, 1), (101, 1), (1001, 1), (1, 40), (60, 50)])
def test_no_value_of_a_small_table_is_saved(profile, write, fairlap, rows, repeats):
    frame = pl.concat([people(rows)] * repeats)
    small, large = write("small.csv", frame.write_csv()), write("large.csv", people(2500, 1).write_csv())
    profile(small, keep_values=True, save="kept.fairlap")
    assert secrets(frame) & numbers_in(stored("kept.fairlap"))
    for source, baseline in (
        (small, False),
        (large, small),
        (large, "kept.fairlap"),
        (small.with_name("kept.fairlap"), False),
    ):
        profile(source, against=baseline)
        side = stored()["baseline" if baseline else "data"]
        assert not secrets(frame) & numbers_in(side) and "baseline_ranks" not in str(stored())
        assert "figures-withheld" in [
            warning["code"] for warning in fairlap("report", "saved.fairlap", "--json").json["warnings"]
        ]


def test_a_record_says_which_figures_are_rounded(profile, fairlap):
    live = profile(people(60).write_csv())["stats"]["pay"]
    column = fairlap("report", "saved.fairlap", "--json", "--html", "page.html").json["columns"][2]
    found = column["statistics"]
    assert column["rounded"] and not {"min", "max", "sum", "mode", "quantiles", "histogram", "order"} & found.keys()
    assert (found["mean"], found["stddev"]) == (round(live["mean"], -4), round(live["stddev"], -4))


def test_a_large_table_keeps_its_figures(profile, fairlap):
    frame = people(3000).with_columns(
        day=pl.date_range(date(2025, 1, 1), date(2025, 10, 27), eager=True).sample(3000, with_replacement=True, seed=0)
    )
    live = profile(frame.write_csv())
    for column in fairlap("report", "saved.fairlap", "--json").json["columns"]:
        assert column["statistics"].items() < live["stats"][column["name"]].items() and "max" in column["statistics"]


def test_rare_categories_null_rows_and_characters_are_not_saved(profile):
    for common in (30, 3000):
        profile("n,illness\n" + "1,flu\n" * common + "2,ǂgout\n3,\n")
        column = stored()["data"]["columns"][1]
        assert list(column["category_counts"].values()) == [common]
        assert (
            (digest("flu") in column["category_counts"])
            == ("null_rows" in column)
            == ("vocab" in column)
            == (common > 30)
        )
    profile("ǂ my secret\n", "t.txt")
    assert "ǂ" not in str(stored())


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.csv", "Ann Lee,so late\nBo Wu,12 kg\nCy Poe,3 kg\n"), ("t.json", '{"Ann Lee": "1", "Bo Wu": 2}')],
)
def test_names_that_may_be_data_are_not_saved_yet_pair(profile, write, name, text):
    profile(text, name, against=write(f"old-{name}", text), save="base.fairlap")
    assert not re.search("Ann|so late", str(stored("base.fairlap")))
    against = profile(text, name, against="base.fairlap")["against"]
    assert (len(against["drift"]), against["added"], against["removed"]) == (2, [], [])
    assert not re.search("Ann|so late", str(stored()))


@pytest.mark.parametrize("shape", [(1,), (60,), (20, 3), (1500, 2)])
def test_no_small_tensor_or_channel_is_saved(profile, tmp_path, shape):
    values = np.random.default_rng(0).normal(size=shape)
    np.save("x.npy", values)
    profile(tmp_path / "x.npy")
    assert len(set(values.flat) & numbers_in(stored())) <= (10 if values.size > 2000 else 0)


def sample(seed, rows, moved):
    rng = np.random.default_rng(seed)
    columns = {
        "steady": rng.lognormal(size=rows),
        "flag": rng.integers(0, 2, rows),
        "kind": rng.choice(["cat", "dog"], rows),
        "shifted": rng.normal(2 * moved, 1, rows),
        "backend": rng.choice(["cpu", "npu" if moved else "gpu"], rows),
        "year": [2025 + moved] * rows,
    }
    return pl.DataFrame(columns).write_csv()


def verdicts(report):
    return {drift["name"]: drift["verdict"] for drift in report["against"]["drift"]}


@pytest.mark.parametrize("rows", [60, 500])
def test_drift_against_a_small_record(profile, write, fairlap, tmp_path, rows):
    profile(sample(0, rows, 0), save="base.fairlap")
    exact = profile(sample(1, rows, 1), against=write("base.csv", sample(0, rows, 0)), save="new.fairlap")
    again = fairlap("report", "new.fairlap", "--json", "--html", "page.html").json
    assert [(d["name"], d["verdict"], d["psi"]) for d in again["against"]["drift"]] == [
        (d["name"], d["verdict"], d["psi"]) for d in exact["against"]["drift"]
    ]
    for source in (sample(1, rows, 1), tmp_path / "new.fairlap"):
        found = verdicts(profile(source, against="base.fairlap"))
        assert {name for name in found if found[name] in ("large", "moderate")} == {"shifted", "backend", "year"}
    same = profile(sample(0, rows, 0), against="base.fairlap")
    assert set(verdicts(same).values()) == {"small"}
    assert all(c["base"] == c["new"] for drift in same["against"]["drift"] for c in drift["changes"].values())


@pytest.mark.parametrize("cells", [["1"] * 8, ["5468846388"] * 50, list("abcdefghij") * 5])
def test_what_a_record_cannot_show_is_not_called_small(profile, cells):
    profile("n,x\n" + "".join(f"1,{cell}\n" for cell in cells), save="base.fairlap")
    moved = "n,x\n" + "".join(f"1,{cell.upper().replace('8', '9').replace('1', '2')}\n" for cell in cells)
    assert verdicts(profile(moved, against="base.fairlap"))["x"] == "unclear"


VALUES = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=20, max_size=60) | st.lists(
    st.integers(-(2**63), 2**63 - 1), min_size=20, max_size=60
)


@given(VALUES, VALUES)
def test_an_outline_bins_all_values_of_both_sides(old, new):
    base, now = (describe(np.sort(np.array(values)))[0] for values in (old, new))
    for sides in ((outline(base), now), (base, outline(now)), (outline(base), outline(now))):
        counts, _ = outline_bins(*sides)
        assert counts.min() >= 0 and counts.sum(1) == pytest.approx([len(old), len(new)])
