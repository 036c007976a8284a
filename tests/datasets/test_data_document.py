import inspect
import re

import pytest

from fairlap import data, report
from fairlap.datasets.document import cards, changes, correlations
from fairlap.datasets.options import DataOptions
from fairlap.datasets.result import DataResult

pytestmark = pytest.mark.data


@pytest.fixture
def described(write, tmp_path):
    def described(new, old=None, **options):
        against = old and write("old.csv", old)
        return data(write("new.csv", new), against, save=tmp_path / "saved.fairlap", **options)

    return described


def column(values):
    return "n\n" + "".join(f"{value}\n" for value in values)


def tips(result):
    return re.findall(r"<title>([^<]*)\n[\d,]+ values?</title>", result.to_html())


def test_a_bar_of_whole_numbers_covers_only_its_own(described):
    result = described(column([1, 2] * 5))
    assert tips(result) == ["1", "2"]
    assert re.findall(r"<text[^>]*>(\d+)</text>", result.to_html()) == ["1", "2"]
    assert tips(described(column(range(1, 22))))[-2:] == ["19 to 20", "21"]
    assert tips(described(column([100] * 50), column(range(1, 22))))[9:12] == ["19 to 20", "21", "100"]


def test_integers_have_no_infinities(described):
    assert "infinities" not in str(described(column([1, 2, 3]), column([1.5, 2, 3])))
    assert "infinities 1 → 0" in str(described(column([1, 2, 3]), column([1.5, 2, "inf"])))


@pytest.mark.parametrize("table", ["kind\n" + "zebra\nyak\n" * 10, "kind,n\n" + "zebra,1\nyak,2\n" * 10])
def test_only_the_page_leaves_categories_out(described, table):
    result = described(table)
    assert "zebra (10)" in str(result) and "zebra (10)" in result.to_markdown()
    assert "zebra" not in result.to_html()


def test_every_form_marks_what_a_record_rounded(described, tmp_path):
    live = described(column(index * index / 4 for index in range(20)))
    saved = report(tmp_path / "saved.fairlap")
    assert isinstance(saved, DataResult) and "≈" not in str(live)
    assert all("≈29" in form for form in (str(saved), saved.to_markdown(), saved.to_html()))


def test_a_change_in_rounded_figures_says_so(described, tmp_path):
    assert "median 50 → 1,050" in str(described(column(range(1000, 1101)), column(range(101))))
    assert "median about 50 → 1,050" in str(report(tmp_path / "saved.fairlap"))


@pytest.mark.parametrize("old", [None, "a,b\n" + "0,0\n" * 50])
def test_text_draws_no_chart(described, monkeypatch, old):
    result = described("a,b\n" + "".join(f"{n},{2 * n}\n" for n in range(50)), old)
    for module, name in ((cards, "histogram_chart"), (changes, "histogram_chart"), (correlations, "HeatMap")):
        monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    assert str(result) and "| a |" in result.to_markdown()
    with pytest.raises(ZeroDivisionError):
        result.to_html()


def test_python_takes_the_options_of_the_command(described):
    from fairlap.cli.data import command

    keywords = inspect.signature(data).parameters
    assert {*keywords} == {each.name for each in command.params} - {"json", "markdown", "html"}
    assert {*keywords} == {"file", "against", *DataOptions.__annotations__}
    with pytest.raises(TypeError, match="seperator"):
        described(column([1]), seperator=";")
