import numpy as np
import polars as pl
import pytest
from scipy import stats

from fairlap.errors import InputError

pytestmark = pytest.mark.data


def sample(seed, rows, moved):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "steady": rng.normal(0, 1, rows),
            "shifted": rng.normal(0.45 * moved, 1, rows),
            "apart": rng.random(rows) + 5 * moved,
            "backend": rng.choice(["cpu", "npu" if moved else "gpu"], rows),
            "holes": np.where(rng.random(rows) < 0.3 * moved, np.nan, 1.0),
            "code": ["x" if moved else 1] * rows,
            "added" if moved else "removed": [0] * rows,
        }
    )


BASE, NEW = sample(0, 2000, False), sample(1, 3000, True)


def drifts(report):
    return {drift["name"]: drift for drift in report["against"]["drift"]}


def test_largest_drift_first(profile, write):
    report = profile(NEW.write_csv(), against=write("base.csv", BASE.write_csv()))
    found = drifts(report)
    assert [(name, drift["verdict"]) for name, drift in found.items()] == [
        ("code", "retyped"), ("apart", "large"), ("backend", "large"), ("holes", "large"),
        ("shifted", "moderate"), ("steady", "small"),
    ]  # fmt: skip
    assert (report["against"]["added"], report["against"]["removed"]) == (["added"], ["removed"])
    assert report["against"]["changes"]["row_count"] == {"base": 2000, "new": 3000, "difference": 1000}
    assert not any(drift["approximate"] for drift in found.values())

    old, now = BASE["shifted"].to_numpy(), NEW["shifted"].to_numpy()
    right = stats.ttest_ind(now, old, equal_var=False)
    assert list(found["shifted"]["t_test"].values()) == pytest.approx([right.statistic, right.df, right.pvalue])
    assert found["shifted"]["changes"]["mean"]["difference"] == pytest.approx(now.mean() - old.mean())
    counts = [[(side["backend"] == name).sum() for name in ("cpu", "gpu", "npu")] for side in (BASE, NEW)]
    assert found["backend"]["chi2_test"]["statistic"] == pytest.approx(stats.chi2_contingency(counts).statistic)
    assert (found["backend"]["new_categories"], found["backend"]["lost_categories"]) == (1, 1)


def test_saved_profiles(profile, write, tmp_path):
    base, new = tmp_path / "base.fairlap", tmp_path / "new.fairlap"
    profile(BASE.write_csv(), save=base)
    exact = drifts(profile(NEW.write_csv(), against=write("base.csv", BASE.write_csv()), save=new))
    assert drifts(profile(NEW.write_csv(), against=base)) == exact
    for name, drift in drifts(profile(new, against=base)).items():
        assert drift["approximate"] == (name not in ("backend", "code"))
        assert drift.get("psi", 0) == pytest.approx(exact[name].get("psi", 0), rel=0.1, abs=0.01)


def test_a_small_sample_of_the_same_data_is_not_called_drift(profile, tmp_path):
    rng, base = np.random.default_rng(3), tmp_path / "base.npz"
    np.savez(base, *rng.normal(size=(100, 5000)))
    np.savez(tmp_path / "new.npz", *rng.normal(size=(100, 40)))
    for new, old in ((tmp_path / "new.npz", base), (base, tmp_path / "new.npz")):
        verdicts = [drift["verdict"] for drift in drifts(profile(new, against=old)).values()]
        assert verdicts.count("large") + verdicts.count("moderate") <= 4 and "unclear" in verdicts


def test_rare_categories_in_a_small_sample_are_not_called_drift(profile, write):
    rng, shares = np.random.default_rng(3), np.arange(1, 301) ** -1.3

    def draw(rows, moved):
        columns = {f"c{i}": rng.choice(300, rows, p=shares / shares.sum()) for i in range(20)}
        columns["c0"] += moved
        return pl.DataFrame(columns).select(("k" + pl.all().cast(pl.String)).name.keep()).write_csv()

    found = drifts(profile(draw(100, 1), against=write("base.csv", draw(10_000, 0))))
    assert (found["c0"]["verdict"], found["c0"]["basis"]) == ("large", "categories")
    assert sum(drift["verdict"] in ("large", "moderate") for drift in found.values()) <= 2


def test_lone_tensors_pair_whatever_their_names(profile, tmp_path):
    np.save(tmp_path / "calibration.npy", np.arange(100.0))
    np.save(tmp_path / "production.npy", np.arange(100.0) / 255)
    (drift,) = drifts(profile(tmp_path / "production.npy", against=tmp_path / "calibration.npy")).values()
    assert (drift["verdict"], drift["approximate"]) == ("large", False)


def test_text_is_compared_by_length(profile, write):
    (drift,) = drifts(profile("a b c d\n" * 30, "new.txt", against=write("old.txt", "a\n" * 30))).values()
    assert (drift["basis"], drift["verdict"]) == ("lengths", "large")


def test_files_with_nothing_in_common(profile, write):
    with pytest.raises(InputError, match="no column or tensor of one name"):
        profile("a,b\n1,2\n", against=write("other.csv", "c,d\n1,2\n"))
