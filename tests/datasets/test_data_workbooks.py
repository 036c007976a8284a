import datetime
import io
import zipfile

import numpy as np
import pytest

from fairlap.errors import InputError

pytestmark = pytest.mark.data
openpyxl = pytest.importorskip("openpyxl")

HEADER = ["name", "weight", "count", "day", "code", "size"]
ROWS = [
    ["Zoë, A", 1.234, 1, datetime.date(2026, 3, 4), "007", "1,234"],
    ['two\n"lines"', 2.345, None, datetime.date(2026, 4, 3), "010", "2,500"],
    ["c", 3.456, 3, datetime.date(2026, 5, 6), "123", "3,125"],
]


@pytest.fixture
def workbook(tmp_path):
    def save(change=lambda book: None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_cells_keep_their_types(profile, workbook):
    report = profile(workbook(one=[HEADER, *ROWS]))
    stats = report["stats"]
    assert [stats[name]["type"] for name in HEADER] == ["string", "float", "int", "datetime", "string", "string"]
    assert (stats["weight"]["max"], stats["count"]["null_count"], stats["day"]["min"][:10]) == (3.456, 1, "2026-03-04")
    assert (report["global"]["row_count"], report["global"]["file_type"], [*report["warned"]]) == (
        3,
        "xlsx",
        ["left-as-text"],
    )


def test_a_title_a_margin_and_totals_are_left_out(profile, workbook):
    rows = [[], ["Weights in May"], [], HEADER, *ROWS, ["Total", 7.035, 4]]
    path = workbook(one=[[None, *row] for row in rows])
    report = profile(path)
    assert (list(report["stats"]), report["stats"]["weight"]["max"]) == (HEADER, 3.456)
    assert "line 4" in report["warned"]["title-rows"] and "footer-rows" in report["warned"]
    assert profile(path, header_line=4, footer_rows=0)["global"]["row_count"] == 4


def test_the_first_visible_sheet_with_cells_is_read_and_the_others_are_named(profile, workbook):
    sheets = {"secret": [["s"], [1]], "empty": [], "train": [["a"], [1]], "test": [["b"], [2]]}
    path = workbook(lambda book: setattr(book["secret"], "sheet_state", "hidden"), **sheets)
    report = profile(path)
    assert list(report["stats"]) == ["a"] and "train was read, and not test." in report["warned"]["sheet-chosen"]
    for sheet in ("Test", 4):
        chosen = profile(path, sheet=sheet)
        assert list(chosen["stats"]) == ["b"] and "sheet-chosen" not in chosen["warned"]
    with pytest.raises(InputError, match="one of: secret, empty, train, test"):
        profile(path, sheet="dev")
    with pytest.raises(InputError, match="--sheet doesn't apply"):
        profile("a,b\n1,2\n", sheet="dev")


def test_what_cannot_be_read_is_refused(profile, workbook, tmp_path):
    with pytest.raises(InputError, match="has no cells in one"):
        profile(workbook(one=[]))
    with pytest.raises(InputError, match="can't be read as a spreadsheet"):
        profile(workbook(one=ROWS).read_bytes()[:-200], "cut.xlsx")
    with pytest.raises(InputError, match="spans over 50,000,000 cells"):
        profile(workbook(lambda book: book["one"].cell(1_000_000, 16_000, "stray"), one=ROWS))
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("a.csv", "a,b\n")
    with pytest.raises(InputError, match="an archive, and no spreadsheet"):
        profile(tmp_path / "other.zip")


def test_formatting_far_away_is_no_cell(profile, workbook):
    path = workbook(lambda book: setattr(book["one"].cell(1_000_000, 16_000), "style", "Good"), one=[HEADER, *ROWS])
    assert profile(path)["global"]["row_count"] == 3


def test_a_sheet_gives_samples_and_labels(workbook):
    found = samples_of(workbook(one=[["a", "b", "label"], [1.234, 2, 0], [3.125, 4, 1]]))
    assert (found.count, found.labels.tolist()) == (2, [0, 1])
    assert np.ravel(found.item(1)["features"]).tolist() == [3.125, 4]


def test_a_note_in_one_unnamed_column_leaves_the_other_numbers(profile, workbook):
    assert profile(workbook(one=[[1, 2], [3, 4], ["Rough, so far"]]))["stats"]["column_2"]["type"] == "int"


def test_an_archive_whose_headers_disagree_on_a_time_is_read(profile, workbook):
    content = bytearray(workbook(one=[HEADER, *ROWS]).read_bytes())
    for member in zipfile.ZipFile(io.BytesIO(content)).infolist():
        content[member.header_offset + 10] ^= 1
    assert profile(bytes(content), "odd.xlsx")["global"]["row_count"] == 3


def samples_of(path):
    from fairlap.record.model import Slot
    from fairlap.samples.collection import Wanted
    from fairlap.samples.sources import open_collection

    return open_collection(path, Wanted((Slot(dtype="float32", shape=(1, 2)),)), path.parent)


def test_notes_and_empty_sheets_are_passed_over(profile, workbook):
    rows = [["a", "b", "label"], *([row, 2, 1] for row in range(9))]
    path = workbook(about=[["Exported today"], ["By a script"]], rows=rows, empty=[])
    report = profile(path)
    assert report["global"]["row_count"] == samples_of(path).count == 9
    assert "rows was read, and not about." in report["warned"]["sheet-chosen"]
    assert not profile(workbook(rows=rows, empty=[]))["warned"]


@pytest.mark.parametrize("rows", [1, 30])
def test_samples_are_never_taken_from_one_of_several_tables(workbook, rows):
    header, row = ["a", "b", "label"], [1, 2, 0]
    sheets = {"train": [header, *[row] * 30], "test": [header, *[row] * rows]}
    with pytest.raises(InputError, match="tables in the sheets train, test"):
        samples_of(workbook(**sheets))
    assert samples_of(workbook(lambda book: setattr(book["train"], "sheet_state", "hidden"), **sheets)).count == rows


@pytest.mark.parametrize("header", [["a", "b"], ["the mass of it in kg", "b"]])
def test_a_sheet_of_numbers_needs_no_labels(workbook, header):
    assert samples_of(workbook(one=[header, [1.5, 2], [3, 4]])).count == 2


def test_units_leave_a_sheets_numbers_as_numbers(profile, workbook):
    report = profile(workbook(one=[["mass", "speed"], ["kg", "m/s"], [1.5, 2], [3, 4]]))
    assert (report["stats"]["mass"]["sum"], list(report["warned"])) == (4.5, ["units-row"])
