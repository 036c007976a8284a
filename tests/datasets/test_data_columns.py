"""The statistics of tables and text, with the cases that other profilers get wrong."""

import json
import zipfile

import numpy as np
import pytest
from scipy import stats
from tokenizers import Tokenizer, models, pre_tokenizers

from fairlap.errors import InputError

pytestmark = pytest.mark.data


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join("\t".join(map(str, row)) for row in [columns, *rows]) + "\n"


@pytest.fixture
def column(profile):
    def column(*cells, **options):
        report = profile(table(row=range(len(cells)), x=cells), **options)
        return report["stats"]["x"] | {"warned": report["warned"]}

    return column


def test_nanoseconds_that_tell_no_times_apart_leave_them_dates(column):
    found = column("2024-01-01T00:00:00.000000001", "2024-01-01T00:00:00.0000000010", "2024-01-01T00:00:01.000000002")
    assert (found["type"], found["unique_count"]) == ("datetime", 2)


def test_integers_stay_exact(column):
    found = column(1, 4, "null", 9007199254740993)
    assert (found["type"], found["null_count"], found["max"]) == ("int", 1, 9007199254740993)
    assert found["sum"] == 9007199254740998
    assert column("1.0", "", "9007199254740993.0")["max"] == 9007199254740993
    assert column("１２", "−3")["sum"] == 9
    assert column(1, 2**64 - 1)["sum"] == 2**64


def test_every_row_counts(column):
    found = column(*range(6000), -1)
    assert (found["min"], found["sum"], found["order"]) == (-1, sum(range(6000)) - 1, "random")
    assert found["quantiles"]["0.25"] == 1499 and not found["categorical"]


def test_nulls_and_infinities_are_counted_apart(column):
    found = column(1.5, "NA", "", "N/A", "-", "inf", "NA", 2.5)
    assert (found["type"], found["mean"], found["variance"], found["num_infinities"]) == ("float", 2, 0.5, 1)
    assert found["null_types_index"] == {"": [2], "-": [4], "N/A": [3], "NA": [1, 6]}
    assert list(found["warned"]) == ["non-finite-data"]
    assert len(column(*["NA"] * 150, 1)["null_types_index"]["NA"]) == 100
    assert column("", "NA")["type"] == "null"
    assert column(1.5, "nan", "-NaN", "+nan", "Nan")["null_count"] == 4


def test_text_that_only_looks_null(column):
    assert column("DE", "NA", "US", "")["categories"] == ["DE", "NA", "US"]
    assert column("Ann", "Nan", "NaN")["categories"] == ["Ann", "Nan"]
    assert column("+", "-", "NA")["categories"] == ["+", "-"]


def test_categories(column):
    found = column("b", "a", "b", "cc")
    assert found["categorical_count"] == {"b": 2, "a": 1, "cc": 1}
    assert (found["gini_impurity"], found["unalikeability"]) == pytest.approx((10 / 16, 5 / 6))
    assert (found["vocab"], found["max"], found["unique_ratio"]) == (["a", "b", "c"], 2, 0.75)
    assert column(*[*range(11)] * 5)["categorical"] and not column(*[*range(11)] * 4)["categorical"]
    assert column("TRUE", "false", "true")["categorical_count"] == {"true": 2, "false": 1}
    assert column("0.0", "-0.0", "1e0", "1.00")["categorical_count"] == {"0.0": 2, "1.0": 2}
    assert list(column("open", "Open.", "shut")["warned"]) == ["similar-categories"]


@pytest.mark.parametrize(
    ("cells", "order"), [((2, 10, 10), "ascending"), ("cba", "descending"), ((1, "", 1), "constant value")]
)
def test_order(column, cells, order):
    assert column(*cells)["order"] == order


def test_precision(column):
    digits = [2, 3, 1, 4, 1]
    found = column("1.50", "-0.00123", "100", "1.001e-7", "0", "inf")["precision"]
    right = {"min": 1, "max": 4, "mean": 2.2, "var": np.var(digits, ddof=1), "std": np.std(digits, ddof=1)}
    assert found == pytest.approx(right)


def test_ambiguous_numbers(column, profile):
    found = column("1,234", "56")
    assert found["type"] == "string" and "1,234" in found["warned"]["ambiguous-number"]
    assert column("1,234", "56", decimal="point")["max"] == 1234
    assert column("1,234", "56", decimal="comma")["min"] == 1.234
    assert profile("a;b\n1.234;0,5\n")["stats"]["a"]["max"] == 1234
    assert profile("a;b\n1.234;0.5\n")["stats"]["a"]["max"] == 1.234
    assert "ambiguous-number" in profile("a;b\n1.234;5\n")["warned"]


def test_ambiguous_dates(column, profile):
    assert list(profile("order_date\n45321\n")["warned"]) == ["serial-dates"]
    found = column("01/01/2026", "03/04/2026")
    assert found["type"] == "string" and "03/04/2026" in found["warned"]["ambiguous-date"]
    assert column("03/04/2026", dates="dmy")["min"] == "2026-04-03"
    assert column("03/04/2026", dates="mdy")["min"] == "2026-03-04"


@pytest.mark.parametrize(
    "cell",
    ["2026-03-14T15:09:00Z", "2026-03-14 15:09", "2026/3/14 15:09:00.000", "3/14/2026 3:09 PM", "14-Mar-26 15:09",
     "14 March 2026, 15:09", "Sat, 14 Mar 2026 16:09:00 +0100", "2026-03-14 10:09:00-05"],
)  # fmt: skip
def test_spellings_of_a_time(column, cell):
    found = column(cell, "2020-01-01")
    assert (found["max"], len(found["format"])) == ("2026-03-14T15:09:00", 2)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ((1, "", 2, "about 3"), "1 cell(s) are not; the first is in row 4"),
        (("2026-01-01", "2026-02-30"), "row 2 is no real date"),
        (("2026-01-01", "2026-02-03", "soon"), "mostly dates"),
        (("12 ms", "3 s"), "with units"),
        (("$1", "€2"), "with units"),
        ((1, 10**30), "over 64 bits"),
        (("50%", "0.5"), "mixed spellings"),
        (("00501", "1E5"), "leading zero"),
        (("401.9", "250.01", "038.9"), "leading zero, as codes such as 038.9 have; the first is in row 3"),
        (("401.9", "250.01", "042"), "leading zero"),
        (("2024-01-01T00:00:00.000000001", "2024-01-01T00:00:00.000000002"), "less than the microsecond"),
    ],
)
def test_no_column_is_retyped_in_silence(column, cells, cause):
    found = column(*cells)
    assert found["type"] == "string" and cause in found["warned"]["left-as-text"]


def test_padded_numbers_with_a_sign_are_no_codes(column):
    assert column("05.25", "-1.50", "0.5")["sum"] == 4.25


def test_rows(profile):
    found = profile("a,b\n1,x\n,\n1.0,x\n2,\nNA,\n2,y\n")["global"]
    assert (found["row_count"], found["duplicate_row_count"]) == (6, 2)
    ratios = [found[name] for name in ("unique_row_ratio", "row_has_null_ratio", "row_is_null_ratio")]
    assert ratios == pytest.approx([4 / 6, 3 / 6, 2 / 6])


def test_correlation_is_over_complete_pairs(profile):
    x = np.arange(40)
    report = profile(table(x=x, name=["n"] * 40, y=[2 * i if i % 2 else "" for i in x], z=2**62 - x**2))
    first, name, *_ = report["global"]["correlation_matrix"]
    assert first == pytest.approx([1, None, 1, np.corrcoef(x, -(x**2))[0, 1]]) and name == [None] * 4
    assert report["strong_correlations"][0]["columns"] == ["x", "y"]


def test_chi2_tests_association(profile):
    matrix = profile(table(a="xxyy" * 10, copy="ppqq" * 10, other="uvuv" * 10))["global"]["chi2_matrix"]
    assert matrix[0][1] == pytest.approx(stats.chi2.sf(40, 1), abs=0) and matrix[0][2] == 1


def test_matrices_have_a_limit(profile):
    report = profile(table(**{f"c{i}": [i, 0.5] if i < 41 else ["NA"] * 2 for i in range(201)}))
    assert len(report["global"]["correlation_matrix"]) == 200 and len(report["columns"]) == 201
    assert [warning["code"] for warning in report["warnings"]] == ["matrix-limit"] * 2


PERSONAL = {
    "email": ["ann@example.org", "bo.b+x@mail.example.com"],
    "phone": ["+14155550123", "(415) 555-0199", "+44 20 7946 0958", "020 7946 0321"],
    "ip_address": ["192.168.100.200", "2001:db8::8a2e:7334"],
    "mac_address": ["00:1B:44:11:3A:B7"],
    "card_number": ["4111111111111111", "5500 0000 0000 0004", "378282246310005"],
    "ssn": ["123-45-6789"],
}
OTHER = {
    "url": ["https://example.org/a?b=1"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
    "hash": ["d41d8cd98f00b204e9800998ecf8427e"],
    "date": ["2026-01-31"],
    None: ["4111111111111112", "000-45-6789", "1.2.3", "256.1.1.1", "+12.3456789", "1700000000000", "12:30:45"],
}


@pytest.mark.parametrize(("label", "cells"), (PERSONAL | OTHER).items())
def test_labels(profile, label, cells):
    columns = profile(table(**{f"c{i}": [cell] for i, cell in enumerate(cells)}), header_line=1)["stats"]
    assert len(columns) == len(cells)
    for found in columns.values():
        assert found.get("data_label") == label
        assert found["data_label_representation"] == ({label: 1} if label else {})


def test_a_name_tells_what_bare_digits_are(profile):
    found = profile("homePhone,SSN,phone_latency,hotel,ns_mobile\n4155550123,123456789,4155550,4155550,4155550\n")[
        "stats"
    ]
    assert [column.get("data_label") for column in found.values()] == ["phone", "ssn", None, None, None]


@pytest.mark.parametrize("cells", PERSONAL.values(), ids=PERSONAL)
def test_personal_data_is_quoted_nowhere(profile, tmp_path, cells):
    columns = {f"c{i}": [cell] * 3 for i, cell in enumerate(cells)}
    sources = {
        "t.csv": table(**columns),
        "rare.csv": table(x=[*cells, *["nobody"] * 9 * len(cells)], note=[f"ask {c}, please" for c in cells] * 10),
        "t.txt": "".join(f"Ask {cell}.\n" for cell in cells),
        "keys.jsonl": json.dumps(dict.fromkeys(cells, 1)),
        **{f"bare{i}.csv": f"{cell}\n" for i, cell in enumerate(cells)},
    }
    for name, content in sources.items():
        report = profile(content, name, keep_values=True)
        saved = zipfile.ZipFile(tmp_path / "saved.fairlap").read("header.json").decode()
        assert not [cell for cell in cells if cell in str(report) + saved]
        assert "personal-data" in report["warned"] or name == "keys.jsonl"
    shown = profile(sources["t.csv"], show_personal=True)["stats"]
    assert {name: found["samples"] for name, found in shown.items()} == columns


def test_a_record_holds_values_only_when_asked(profile, tmp_path):
    for keep in (False, True):
        assert profile(table(x=["walrus", "walrus " * 40]), keep_values=keep)["stats"]["x"]["words"] == ["walrus"]
        assert (b"walrus" in zipfile.ZipFile(tmp_path / "saved.fairlap").read("header.json")) == keep


def test_free_text(profile):
    report = profile("The café, the cat.\n\nNone\nIt's at www.example.org, or ann@example.org\n", "t.txt")
    found = report["stats"]["text"]
    assert [report["global"][name] for name in ("row_count", "empty_line_count", "memory_size")] == [4, 1, 66]
    assert found["word_count"] == {"the": 2, "at": 1, "café": 1, "cat": 1, "it's": 1, "none": 1, "or": 1}
    assert (found["entity_counts"], found["entity_percentages"]["url"]) == ({"url": 1, "email": 1}, 0.1)
    assert (found["vocab_count"]["é"], found["vocab_count"][","], found["min"]) == (1, 2, 4)


def test_prompt_lengths_ignore_the_tokenizers_own_padding_and_truncation(profile, tmp_path, write):
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.enable_truncation(3)
    tokenizer.enable_padding(length=3)
    path = write("tokenizer.json", tokenizer.to_str())
    for name, content in {"t.txt": "a\nb c d e f\n", "t.jsonl": '{"p": "a"}\n{"p": "b c\\nd e f"}'}.items():
        (found,) = profile(content, name, tokenizer=path)["stats"].values()
        assert (found["token_lengths"]["min"], found["token_lengths"]["max"]) == (1, 5)
    with pytest.raises(InputError, match="not a Hugging Face tokenizer"):
        profile("a\n", "t.txt", tokenizer=write("tokenizer.model", b"\x0a\x0e"))


CARD = "4111111111111111"


@pytest.mark.parametrize(
    ("name", "cells", "secret"),
    [
        ("x", [f"{CARD}.0", ""], CARD),
        ("x", [CARD, *[0] * 9], CARD),
        ("x", [CARD, "5500000000000004", *range(10**11, 10**11 + 20)], "5500000000000004"),
        ("x", ["+14155550123", *[0] * 9], "4155550123"),
        ("ssn", ["123456789", *[-1] * 9], "123456789"),
        ("phone", ["4155550123", *["unknown"] * 9], "4155550123"),
        ("phones", ['["4155550123"]'], "4155550123"),
        *((name, ["415555012"], "415555012") for name in ("phone_home", "Phone (work)", "SSN#", "user.mobile")),
        ("x", ["call_123-45-6789_a.wav"], "123-45-6789"),
        ("x", [r'["call\n415-555-0123"]'], "555-0123"),
        ("x", ["https://example.org/?to=ann%40example.org"], "ann%40"),
        ("x", ["415\u2011555\u20110123", "+33\u00a06\u00a012\u00a034\u00a00123"], "0123"),
    ],
)
def test_personal_data_that_is_rare_or_respelled_is_quoted_nowhere(profile, tmp_path, name, cells, secret):
    report = profile(table(row=range(len(cells)), **{name: cells}), keep_values=True)
    saved = zipfile.ZipFile(tmp_path / "saved.fairlap").read("header.json").decode()
    assert secret not in str(report["columns"]) + saved.partition('"columns"')[2].partition('"times"')[0]


def test_numbers_that_pass_for_personal_by_chance_stay_numbers(column, profile):
    assert column(*range(4 * 10**15, 4 * 10**15 + 50))["type"] == "int"
    assert column("+12345678", "+12", "+345", "-6")["type"] == "int"
    assert profile(table(i="abcd", mobile=[1234567, 500, 6000, 70000]))["stats"]["mobile"]["type"] == "int"
    assert column("clip_20260101123456.wav")["samples"] == ["clip_20260101123456.wav"]
