"""A table gives the same statistics however it was saved, or a message that says why not."""

import csv
import gzip
import io
import json
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlap.errors import InputError
from fairlap.formats.tables import files
from fairlap.formats.tables.delimited import read_delimited
from fairlap.formats.tables.nested import read_json

pytestmark = pytest.mark.data

HEADER = ["zip", "city", "price", "count", "day"]
ROWS = [
    ["00501", "Zürich", 1234.5, 3, date(2026, 3, 4)],
    ["02134", 'São "Paulo", BR', -0.25, None, date(2026, 1, 31)],
    ["10001", "Köln", 12.75, 9007199254740993, date(2025, 12, 1)],
]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def as_csv(number=str, day=str, **dialect):
    text = io.StringIO()
    rows = [[code, city, number(price), count, day(when)] for code, city, price, count, when in ROWS]
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([HEADER, *rows])
    return text.getvalue()


def as_json(value):
    return json.dumps(value, default=str)


def as_parquet(frame):
    stream = io.BytesIO()
    frame.write_parquet(stream)
    return stream.getvalue()


def as_avro(codec="deflate"):
    types = ["string", "string", "double", ["null", "long"], {"type": "int", "logicalType": "date"}]
    fields = [{"name": name, "type": kind} for name, kind in zip(HEADER, types, strict=True)]
    stream = io.BytesIO()
    fastavro.writer(stream, {"type": "record", "name": "row", "fields": fields}, OBJECTS, codec=codec)
    return stream.getvalue()


def essence(report, ignored=("format", "null_types", "null_types_index")):
    return {name: {k: v for k, v in found.items() if k not in ignored} for name, found in report["stats"].items()}


CLEAN = as_csv()
GERMAN = str.maketrans(",.", ".,")
SAVED = {
    "semicolons.csv": as_csv(delimiter=";"),
    "tabs.txt": as_csv(delimiter="\t").encode("utf-16"),
    "unmarked.csv": CLEAN.encode("utf-16-le"),
    "pipes.dat": as_csv(delimiter="|"),
    "windows.csv": as_csv(lineterminator="\r\n").encode("cp1252"),
    "mac.csv": as_csv(lineterminator="\r").replace("ü", "u\u0308"),
    "marked.csv": CLEAN.encode("utf-8-sig"),
    "quoted.csv": as_csv(quoting=csv.QUOTE_ALL),
    "spaced.csv": as_csv(delimiter="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "title.csv": "Sales report,,,,\n,,,,\n" + CLEAN,
    "bare title.csv": "Sales, by city\n\n" + CLEAN,
    "comments.csv": "# Exported: today\n# By: a script\n" + CLEAN,
    "groups.csv": "Place,,Sale,,When\n" + CLEAN,
    "hint.csv": "sep=;\n" + as_csv(delimiter=";"),
    "blank lines.csv": CLEAN.replace("\n", "\n \n\n"),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "bare separators.csv": CLEAN + ",,,,\n,,,,\n",
    "totals.csv": CLEAN + "Total,,1247,,\n",
    "german.csv": as_csv(lambda x: f"{x:,}".translate(GERMAN), "{:%d.%m.%Y}".format, delimiter=";"),
    "american.csv": as_csv(lambda x: f"${x:,}" if x > 0 else f"(${-x})", "{:%m/%d/%Y}".format),
    "british.csv": as_csv(lambda x: f"{x:E}".replace("-2", "−2"), "{:%d/%m/%y}".format),
    "month names.csv": as_csv(day="{:%b %d, %Y}".format),
    "zones.csv": as_csv(day="{}T05:30:00+05:30".format),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "fenced.md": f"\n```\n{CLEAN}```",
    "preamble.csv": "Exported,today\nBy,a script\n" + CLEAN,
    "units.csv": CLEAN.replace("day\n", "day\n,,$,-,UTC\n"),
    "units in brackets.csv": "Sales report,,,,\n,,,,\n" + CLEAN.replace("day\n", "day\n[code],,[EUR],[1/h],\n"),
    "dashes.csv": CLEAN.replace("day\n", "day\n-,-,-,-,-\n"),
    "markdown.txt": "|"
    + as_csv(delimiter="|").replace("day\n", "day\n---|---|--:|--:|---\n").replace("\n", "|\n|")[:-1],
    "fenced.json": f"```json\n{as_json(OBJECTS)}\n```\n",
    "deep.json": as_json({"links": [{"self": "x"}], "result": {"total": 3, "items": OBJECTS}}),
    "lone key.json": as_json({"data": {"items": OBJECTS}}),
    "fields.json": as_json({"fields": [{"name": name} for name in HEADER], "rows": ROWS, "total": 3}),
    "dated columns.json": as_json({"version": 1} | {name: [row[name] for row in OBJECTS] for name in HEADER}),
    "rows.json": as_json(OBJECTS),
    "wrapped.json": as_json({"version": 1, "data": OBJECTS}),
    "columns.json": as_json({name: [row[name] for row in OBJECTS] for name in HEADER}),
    "pandas.json": as_json({name: dict(enumerate(row[name] for row in OBJECTS)) for name in HEADER}),
    "split.json": as_json({"columns": HEADER, "data": ROWS}),
    "lines.jsonl": "\n".join(as_json({k: v for k, v in row.items() if v}) for row in OBJECTS),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_another_way(profile, name):
    assert essence(profile(SAVED[name], name)) == essence(profile(CLEAN))


@pytest.mark.parametrize(
    "content",
    [as_parquet(pl.DataFrame(OBJECTS)), as_avro(), as_avro("snappy"), as_avro("zstandard")],
    ids=["parquet", "avro", "snappy", "zstandard"],
)
def test_binary_formats(profile, content):
    ignored = ("format", "null_types", "null_types_index", "precision")
    report = profile(content, "part-[0]*")
    assert essence(report, ignored) == essence(profile(CLEAN), ignored)
    assert "precision" not in report["stats"]["price"]


def test_the_clean_file(profile):
    report = profile(CLEAN)
    found = report["stats"]
    assert [column["type"] for column in found.values()] == ["string", "string", "float", "int", "datetime"]
    assert found["zip"]["categories"] == ["00501", "02134", "10001"]
    assert (found["count"]["max"], found["count"]["null_count"]) == (9007199254740993, 1)
    assert (found["day"]["min"], found["day"]["max"]) == ("2025-12-01", "2026-03-04")
    assert not report["warnings"]


@pytest.mark.parametrize(
    ("name", "code"),
    [("title.csv", "title-rows"), ("totals.csv", "footer-rows"), ("bare separators.csv", "footer-rows"),
     ("windows.csv", "encoding-guessed"), ("units.csv", "units-row"), ("dashes.csv", "units-row")],
)  # fmt: skip
def test_what_was_assumed_is_said(profile, name, code):
    assert list(profile(SAVED[name], name)["warned"]) == [code]


def test_ragged_rows_are_kept_counted_and_located(profile):
    report = profile('a,b\n1,"two\nlines"\n2\n3,x,extra\n4,y\n')
    assert report["stats"]["a"]["sum"] == 10 and report["stats"]["b"]["null_count"] == 1
    assert "2 rows don't have 2 cells. The first is on line 4" in report["warned"]["ragged-rows"]


def test_a_stray_quote_swallows_no_rows(profile):
    report = profile('a\tb\n1\t"Hello\n2\tand\n3\tgoodbye"\n4\t5" pipe\n', "t.tsv")
    assert report["stats"]["b"]["samples"] == ['"Hello', "and", 'goodbye"', '5" pipe']
    with pytest.raises(InputError, match="line 2: a cell opens with a quote"):
        profile('a,b\n1,"x,y\n2,z\n')


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2.5\n3,4.5\n", ["column_1", "column_2"], 2),
        ("1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", ["column_1", "column_2"], 2),
        ("0,1\n0.5,0.25\n", ["0", "1"], 1),
        (",a\n0,x\n", ["column_1", "a"], 1),
        ("land,2024,2025\nx,1,2\n", ["land", "2024", "2025"], 1),
        ("a,a,a_2\n1,2,3\n", ["a", "a_2", "a_2_2"], 1),
        ("price\n1,5\n2,25\n", ["price"], 2),
        ("prompt\nHello, you\nOne, two, three\nNo comma\n", ["prompt"], 3),
        ("x\n1\n\n3\n", ["x"], 3),
        ("a,b\n", ["a", "b"], 0),
        ("a,b\n,\n1,2\n,\n", ["a", "b"], 3),
    ],
)
def test_headers(profile, text, names, rows):
    report = profile(text)
    assert (list(report["stats"]), report["global"]["row_count"]) == (names, rows)
    assert ("no-header" in report["warned"]) == (names == ["column_1", "column_2"])


def test_a_txt_file_is_text_unless_it_is_plainly_a_table(profile):
    texts = {"1.5\n2e3\n": "csv", "a,b\n1,2\n": "csv", "Yes, please\nNo, thanks\n": "text", "One\nTwo\n": "text"}
    assert {text: profile(text, "t.txt")["global"]["file_type"] for text in texts} == texts


def test_options_override_what_is_worked_out(profile):
    assert profile("a,b\nc,d\n", header_line=0)["global"]["row_count"] == 2
    assert list(profile("x;y;z\n5,7\n1,2\n", header_line=2)["stats"]) == ["5", "7"]
    assert profile("a\nМосква\n".encode("cp1251"), encoding="cp1251")["stats"]["a"]["samples"] == ["Москва"]
    assert profile("a,b\n1,2\n", format="text")["global"]["file_type"] == "text"


CELLS = st.text('ab1 ,;\t"\né', max_size=5).map(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=6), st.sampled_from(",;\t|"), st.sampled_from([0, 1]))
def test_whatever_csv_writes_is_read_back(rows, separator, quoting):
    rows = [("a", "b", "c"), *((f"x{a}", b, c) for a, b, c in rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    table = read_delimited(Path("t.csv"), text.getvalue().encode(), {})
    assert (pl.DataFrame(table.columns).rows(), table.notes) == (rows[1:], [])


@given(st.text('a1,;" \n#.\t', min_size=1, max_size=30))
def test_any_text_is_a_table_or_a_message(text):
    try:
        table = read_delimited(Path("t.csv"), text.encode(), {})
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert len({len(column) for column in table.columns}) == 1


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\ufeff"), min_size=1))
def test_utf8_is_never_taken_for_another_encoding(text):
    data = f"a,b\n{text}".encode()
    assert files._as_utf8(Path("t.csv"), data, None) == (data, "utf-8")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "0", "data"]), inner),
)


@given(st.lists(JSON, min_size=1, max_size=3))
def test_any_json_is_a_table_or_a_message(values):
    try:
        table = read_json(Path("t.json"), "\n".join(map(json.dumps, values)).encode())
    except InputError as error:
        assert "holds no values" in str(error) or "unlike tables" in str(error)
    else:
        (rows,) = {len(column) for column in table.columns}
        assert len(values) in (1, rows)


def test_nested_values(profile):
    rows = '{"user": {"age": 30}, "tags": [1, 2], "x": NaN}\n{"user": null, "tags": [], "x": 1.50, "n": "12"}'
    report = profile(rows, "t.jsonl")
    found = report["stats"]
    assert list(found) == ["user.age", "tags", "x", "n"]
    assert (found["tags"]["samples"], found["x"]["null_types"], found["n"]["type"]) == (
        ["[1, 2]", "[]"],
        ["NaN"],
        "string",
    )
    assert "Column n holds numbers that the file stores as strings" in report["warned"]["left-as-text"]


def test_the_splits_of_a_data_set_are_one_table(profile):
    rows = {"version": 2, "train": [{"x": 1, "label": 0}, {"x": 2, "label": 1}], "test": [{"x": 4}, {"x": 8}]}
    found = profile(as_json(rows), "t.json")["stats"]
    assert found["key"]["categorical_count"] == {"train": 2, "test": 2}
    assert (found["x"]["sum"], found["label"]["null_count"]) == (15, 2)
    found = profile(as_json({"train": ["a", "bcd"], "dev": [], "test": ["ef"]}), "t.json")["stats"]
    assert (found["key"]["categories"], found["value"]["sum"]) == (["train", "test"], 6)
    assert list(profile(as_json({"a": [{"key": 1}], "b": [{"key": 2}]}), "t.json")["stats"]) == ["key_", "key"]


def test_parquet_types(profile):
    frame = pl.DataFrame(
        {
            "user": [{"age": 30}], "tags": [[1, 2]], "cost": [Decimal("1.25")], "raw": [b"\xff"], "ok": [True],
            "took": [timedelta(seconds=1.5)], "at": [datetime(2026, 1, 2, 3, 4, 5)], "none": [None],
        }
    ).with_columns(pl.col("at").dt.replace_time_zone("Asia/Tokyo"), half=pl.lit(0.1, pl.Float32))  # fmt: skip
    found = {name: column.get("samples") for name, column in profile(as_parquet(frame))["stats"].items()}
    assert found == {
        "user.age": ["30"], "tags": ["[1, 2]"], "cost": ["1.25"], "raw": ["ff"], "ok": ["true"], "took": ["1.5"],
        "at": ["2026-01-01T18:04:05"], "none": None, "half": ["0.10000000149011612"],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", " \n\n", "only blank lines"),
        ("t.csv", b"a,b\nCaf\xed\x81 Sol,7\n", "an encoding other than"),
        ("t.csv", bytes(range(256)), "not a data file"),
        ("t.xlsx", b"PK\x03\x04...", "can't be read as a spreadsheet"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cut short"),
        ("t.parquet", as_parquet(pl.DataFrame(OBJECTS))[:-20], "can't be read as Parquet"),
        ("t.avro", as_avro()[:-30], "can't be read as Avro"),
        ("t.jsonl", '{"a": 1}\n{"a": }', "line 2, column 7"),
        ("t.json", '{"images": [{"id": 1, "w": 2, "h": 3}], "boxes": [{"id": 1, "x": 2, "y": 3}]}', "images, boxes"),
        ("t.json", '["\\ud800"]', "half a character"),
        ("t.json", "[" * 100_000, "nests deeper"),
        ("t.json", '{"a": ' * 50 + "1" + "}" * 50, "nests deeper"),
        ("t.csv", "a," * 20_001, "over 20,000 columns"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_bad_files(profile, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        profile(content, name)


def test_what_unpacks_to_too_much_is_refused(profile, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        profile(gzip.compress(b"1\n" * 501), "t.csv.gz")


def test_keys_that_are_data_are_refused_before_they_become_columns(profile):
    with pytest.raises(InputError, match="limit for sparse objects"):
        profile("".join(f'{{"user{index}": 1}}\n' for index in range(30_000)), "t.jsonl")


@pytest.mark.parametrize(
    "text",
    [*(f"1,{cell}\n2,3\n" for cell in ("NaN", "?", "-", "Inf", "#N/A", "−2")),
     "a,$1.50\nb,$2\n", "a,15%\nb,2%\n", "a,true\nb,false\n", "a,14-Mar-26\nb,15-Mar-26\n"],
)  # fmt: skip
def test_a_first_row_of_data_is_not_lost_as_a_header(profile, text):
    report = profile(text)
    assert report["global"]["row_count"] == 2 and "no-header" in report["warned"]


def test_a_header_that_may_be_data_is_named(profile):
    assert list(profile("0,1\n1,1\n")["warned"]) == list(profile("7,lost\n1,1\n")["warned"]) == ["header-guessed"]
    for text in ("land,2024,2025\nx,1,2\n", "name,25%,50%\nx,1,2\n", "true,guess\ntrue,false\n"):
        report = profile(text)
        assert (report["global"]["row_count"], report["warned"]) == (1, {})


@pytest.mark.parametrize(
    "text",
    ['n,v\na,"1,200.50"\nb,2\nTotal,"1,202.50"\n', "n,v\na,$1200.5\nb,$2\nc,NA\nTotal,$1202.5\n",
     "i,n,v\n1,a,1200.5\n2,b,2\n,Total,1202.5\n", "n;v\na;1.200,5\nb;2\nSumme;1.202,5\n",
     "n,v\na,1200.5\nb,2\nTotal,1202.5\nAverage,601.25\n"],
)  # fmt: skip
def test_totals_however_they_are_written(profile, text):
    report = profile(text)
    assert (report["stats"]["v"]["sum"], list(report["warned"])) == (1202.5, ["footer-rows"])


def test_a_cell_of_two_lines_that_each_look_like_a_row(profile):
    report = profile('id,address\n1,"1 Main St\nSalem, OR"\n2,"2 High St\nBend, OR"\n')
    assert report["stats"]["address"]["samples"] == ["1 Main St\nSalem, OR", "2 High St\nBend, OR"]
    assert "Line 2" in report["warned"]["ambiguous-quote"]
    assert profile('a,b\n5" nail,1\nx,2\n6" nail,3\n')["stats"]["b"]["sum"] == 6
    assert profile('a,b\n"p,q"\nx,1\n')["stats"]["a"]["samples"] == ["p,q", "x"]


def test_a_name_is_never_a_pattern(profile):
    rows = [{"^a$": 1.5, "*": "x"}, {"*": "y"}]
    sources = {"t.csv": "^a$,*\n1.5,x\n,y\n", "t.json": as_json(rows), "t.parquet": as_parquet(pl.DataFrame(rows))}
    for name, content in sources.items():
        found = profile(content, name)["stats"]
        assert (found["^a$"]["sum"], found["*"]["samples"]) == (1.5, ["x", "y"])


def test_json_columns_with_one_name_or_none(profile):
    found = profile(as_json({"columns": ["a", "a", None], "data": [[1, 2, 3]]}), "t.json")["stats"]
    assert {name: column["sum"] for name, column in found.items()} == {"a": 1, "a_2": 2, "column_3": 3}
    with pytest.raises(InputError, match="holds no values"):
        profile(" \u00a0", "t.json")


def shape(report):
    return report["global"]["row_count"], report["global"]["column_count"]


@pytest.mark.parametrize("header", ["", "file{0}tags (a{1}b){0}score\n"])
@pytest.mark.parametrize(("separator", "inner"), [",;", ",|", ";,", ";|", "|,", "|;"])
def test_a_list_in_a_cell_is_not_cut(profile, separator, inner, header):
    rows = "".join(separator.join([f"p{i}.png", f"red{inner}blue", f"{i}.5"]) + "\n" for i in range(7))
    report = profile(header.format(separator, inner) + rows)
    assert shape(report) == (7, 3) and "--separator" in report["warned"]["separator-guessed"]


def test_every_guess_has_an_override(profile):
    text = "a;b,1\nc;d,2\n"
    for separator, names in {",": ["a;b", "1"], ";": ["a", "b,1"], "tab": ["a;b,1"], "none": ["a;b,1"]}.items():
        report = profile(text, "t.txt", separator=separator, header_line=1)
        assert (list(report["stats"]), report["warned"]) == (names, {})
    assert [shape(profile(SAVED["totals.csv"], footer_rows=rows))[0] for rows in (0, 2, 9)] == [4, 2, 0]
    assert shape(profile("x,,\na,b,c\nd,e,f\n", header_line=0)) == (3, 3)
    spanning = 'a\tb\n1\t"x\n2\ty"\n'
    assert profile(spanning, quotes="csv")["stats"]["b"]["samples"] == ["x\n2\ty"]
    assert profile(spanning.replace("\t", ","), quotes="text")["stats"]["b"]["samples"] == ['"x', 'y"']
    document = as_json({"a": {"b.c": [{"x": 1}]}, "d": [{"y": 1}, {"y": 2}]})
    assert [shape(profile(document, "t.json", rows_key=key)) for key in (False, "a.b.c", ".")] == [
        (2, 1),
        (1, 1),
        (1, 2),
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"separator": "::"}, "one ASCII character"),
        ({"rows_key": "z"}, "no key z"),
        ({"footer_rows": 0}, "doesn't apply"),
    ],
)
def test_bad_overrides(profile, options, cause):
    with pytest.raises(InputError, match=cause):
        profile('{"a": [1, 2]}', "t.json", **options)


@pytest.mark.parametrize("header", ["song,mood,,", "song,mood"])
def test_a_header_that_names_only_some_columns(profile, header):
    report = profile(f"{header}\nso long,sad,rock,old\nhey there,glad,pop,new\nnot now,calm,folk,old\n")
    assert (list(report["stats"]), shape(report)[0]) == (["song", "mood", "column_3", "column_4"], 3)
    assert not report["warned"]


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee,it is late\nBo Wu,thanks a lot\n",
        "ann,admin\nbo,guest\n",
        "ann,1990,2020\nbo,1985,2019\n",
        "hello\nhi you\n",
    ],
)
def test_a_first_row_like_the_others_is_never_silently_names(profile, text):
    assert "header-guessed" in profile(text)["warned"]
    assert "header-guessed" not in profile(text, header_line=1)["warned"]


def test_a_first_row_with_an_address_in_it_is_data(profile):
    assert shape(profile("Ann Lee,write to ann@example.org today\nBo Wu,thanks a lot\n")) == (2, 2)


@pytest.mark.parametrize(
    ("document", "right"),
    [
        ({"about": {"names": [{"n": "a"}, {"n": "b"}]}, "data": [[1, 2], [3, 4], [5, 6]]}, (3, 2)),
        ({"data": [[1, 2], [3, 4], [5, 6]]}, (3, 2)),
        ({"links": [{"to": "x"}], "data": [[1, 2], [3, 4], [5, 6]]}, (3, 2)),
        ({"columns": ["a", "b"], "rows": [[1, 2], [3, 4]]}, (2, 2)),
        ({"x": [[1, 2], [3, 4], [5, 6]], "y": [0, 1, 0]}, (3, 2)),
        ({"version": 1, "prompts": ["a", "b", "c"]}, (3, 1)),
        ({"a": {"0": 1, "1": 2}}, (2, 1)),
        ({"id": 1, "size": 2}, (1, 2)),
    ],
)
def test_rows_under_a_key(profile, document, right):
    assert shape(profile(as_json(document), "t.json")) == right


def by_arrow(table, **options):
    stream = io.BytesIO()
    pq.write_table(table, stream, **options)
    return stream.getvalue()


@pytest.mark.parametrize("as_spark", [False, True])
def test_parquet_times_past_the_range_of_nanoseconds(profile, as_spark):
    days = [datetime(1500, 1, 1), datetime(2500, 1, 1), datetime(9999, 12, 31)]
    table = pa.table({"day": days, "span": [timedelta(days=200_000)] * 3})
    found = profile(by_arrow(table, use_deprecated_int96_timestamps=as_spark, store_schema=not as_spark))["stats"]
    assert [found["day"][name] for name in ("min", "max", "unique_count")] == ["1500-01-01", "9999-12-31", 3]
    assert as_spark or found["span"]["max"] == 200_000 * 86_400


def test_parquet_types_that_polars_lacks(profile):
    table = pa.table(
        {
            "at": pa.array([0], pa.timestamp("ms", "+05:30")),
            "wide": pa.array([Decimal("1.5")], pa.decimal256(50, 2)),
            "note": pa.array(["{}"], pa.json_()),
        }
    )
    assert [found["samples"] for found in profile(by_arrow(table))["stats"].values()] == [
        ["1970-01-01"],
        ["1.5"],
        ["{}"],
    ]


def test_parquet_whose_footer_counts_no_rows(profile):
    content = by_arrow(pa.table({"n": range(6)}))
    count, none = b"\x16\x0c\x19\x1c\x19\x1c", b"\x16\x00\x19\x1c\x19\x1c"  # In Thrift, before the row groups.
    content = content.replace(count, none)
    assert pq.read_metadata(io.BytesIO(content)).num_rows == 0
    assert profile(content)["stats"]["n"]["sum"] == 15


@pytest.mark.parametrize("first", ["Ann,unknown", ",NA", ",-", ",<5", ",$5"])
def test_a_first_row_with_a_gap_is_no_row_of_units(profile, first):
    assert shape(profile(f"name,age\n{first}\nBo,3\nCy,4\n")) == (3, 2)


def test_units_stay_where_the_headers_line_is_given(profile):
    assert shape(profile(SAVED["units.csv"], header_line=1)) == (4, 5)


def test_a_header_that_leaves_out_the_names_of_the_rows(profile):
    text = "mass\tspeed\nr1\t5\t60\nr2\t7\t80\n"
    report = profile(text)
    assert (report["stats"]["mass"]["sum"], list(report["warned"])) == (12, ["row-names"])
    assert profile('"mass" "kind"\n"Car 1" 5 "a b"\n"Car 2" 7 "c"\n', "t.txt")["stats"]["mass"]["sum"] == 12
    assert profile(text, header_line=1)["stats"]["speed"]["sum"] == 12
    assert profile(text.replace("mass", "id"))["stats"]["speed"]["sum"] == 12


@pytest.mark.parametrize("separator", ",\t")
def test_a_text_that_starts_and_ends_with_a_quote_keeps_them(profile, separator):
    report = profile('text,n\nplain,1\n"yes" or "no",2\n"quoted",3\n'.replace(",", separator))
    assert report["stats"]["text"]["samples"] == ["plain", '"yes" or "no"', "quoted"]


def test_lists_of_very_unlike_lengths_are_one_column(profile):
    lines = [[1], [2, 3], [4, 5], list(range(500))]
    assert shape(profile(as_json({"type": "Topology", "arcs": lines}), "t.json")) == (4, 1)
    assert shape(profile("\n".join(map(as_json, lines)), "t.jsonl")) == (4, 1)
    assert shape(profile(as_json([[1, 2, 3], [4, 5], [6, 7, 8]]), "t.json")) == (3, 3)


def test_a_short_list_beside_the_values_is_no_split(profile):
    assert shape(profile(as_json({"width": 30, "scale": [1, -1], "values": list(range(300))}), "t.json")) == (300, 1)


@pytest.mark.parametrize(
    ("name", "start", "step", "warned"),
    [("recorded", 46_000, 30, True), ("OrderDate", 30_000, 3000, True), ("created_at", 30_000, 3000, True),
     ("salary", 30_000, 3000, False), ("candidate", 30_000, 3000, False), ("day", 1, 1, False)],
)  # fmt: skip
def test_numbers_that_may_count_days_are_named(profile, name, start, step, warned):
    report = profile("\n".join([name, *(str(start + step * row) for row in range(6))]))
    assert ("serial-dates" in report["warned"]) == warned


def test_a_control_character_in_a_text_changes_no_encoding(profile):
    report = profile("a,b\n" + "some words,1\n" * 30 + "\x1b[32mgreen,2\n")
    assert (report["global"]["encoding"], report["warned"]) == ("utf-8", {})


def test_quotes_in_the_first_line_alone_make_no_table_from_r(tmp_path):
    lines = ['"Hello." "Hi there."', "She walked away", "It was late at night", "Nobody came"]
    (text := tmp_path / "story.txt").write_text("\n".join(lines))
    assert [column.to_list() for column in files.read_table(text, {}).columns] == [lines]
    (table := tmp_path / "short.csv").write_text('"x","y"\n1.5,2,0\n1.7,5,1\n2.5,7,0\n')
    assert [column.name for column in files.read_table(table, {}).columns] == ["x", "y", ""]


def test_text_with_many_control_characters_is_read(tmp_path):
    (log := tmp_path / "log.txt").write_text("\x1b[32mok\x1b[0m it ran\n" * 5)
    assert len(files.read_table(log, {}).columns[0]) == 5
    (hive := tmp_path / "part-0").write_text("a\x01b\n1\x012\n3\x014\n")
    assert [column.to_list() for column in files.read_table(hive, {"separator": "\x01"}).columns] == [
        ["1", "3"],
        ["2", "4"],
    ]


def test_one_long_row_leaves_a_list_of_lists_a_table(profile):
    assert shape(profile(as_json([[1, 2], [3, 4], [5, 6], [7, 8, 9, 10, 11]]), "t.json")) == (4, 5)


@given(st.lists(st.text('ab ,"\\', min_size=1).map(str.strip), max_size=5), st.booleans())
def test_quotes_in_cells_are_read_whether_doubled_or_after_a_backslash(texts, doubled):
    texts = ['he said "hi" to me', *texts]
    text = io.StringIO()
    style = {} if doubled else {"doublequote": False, "escapechar": "\\"}
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC, **style)
    writer.writerows([["id", "text", "n"], *([index, each, 1] for index, each in enumerate(texts))])
    table = read_delimited(Path("t.csv"), text.getvalue().encode(), {"separator": ",", "header_line": 1})
    assert table.columns[1].to_list() == texts
