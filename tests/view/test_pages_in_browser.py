from contextlib import ExitStack
from functools import cache
from html import escape

import pytest
from browsing import CHROMIUM, chromium
from sample_reports import KINDS, comparison, page_of, profile
from scripted import MS, report_of

from fairlap.catalog.index import CATALOG
from fairlap.datasets.command import data
from fairlap.reports import OutputReport

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]

MARKUP = "</title></script><img src=x id=planted>\"'{{7*7}}&lt;"
OPERATORS = ".linked tbody tr:visible"
# The least contrast, as WCAG defines it, of any text outside the charts with what lies behind it.
CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
    const linear = [...pen.getImageData(0, 0, 1, 1).data].map((x) => ((x / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
  };
  const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
  return Math.min(...[...document.querySelectorAll("h1, small, a, b, td, th, .badge")].map((e) => {
    const ratio = luminance([getComputedStyle(e).color]) / luminance(behind(e));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def tab(browser):
    """A tab with scripts and one without serve all the tests: a new one takes longer than most tests do."""
    return cache(lambda scripts: browser.new_page(java_script_enabled=scripts))


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a report's page from a file. The test fails on any console message, error or other request."""
    file, trouble = tmp_path / "page.html", []
    listeners = dict.fromkeys(("console", "pageerror"), lambda said: trouble.append(str(said)))
    listeners["request"] = lambda request: request.url == file.as_uri() or trouble.append(request.url)

    def open_page(report, width=1280, scripts=True):
        file.write_text(report if isinstance(report, str) else page_of(report), "utf-8")
        page = tab(scripts)
        for event, listener in listeners.items():
            page.on(event, listener)
            stack.callback(page.remove_listener, event, listener)
        page.set_viewport_size({"width": width, "height": 720})
        page.mouse.move(0, 0)
        page.goto(file.as_uri())
        return page

    with ExitStack() as stack:
        yield open_page
    assert not trouble


def column(page, index):
    return [text.strip() for text in page.locator(f"{OPERATORS} td:nth-child({index})").all_inner_texts()]


def box_of(page, key):
    return page.locator(f".icicle [data-key='{key}'] .edge")


def check_whole(page):
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert MARKUP in page.locator("main").text_content() and not page.locator("#planted").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("kind", KINDS)
def test_every_page_fits_a_phone_and_keeps_names_as_text(visit, kind):
    check_whole(visit(KINDS[kind](MARKUP), width=360))


@pytest.mark.data
def test_a_phone_shows_every_verdict_without_scrolling_sideways(visit):
    page = visit(report_of({"old.pte": 2 * MS, "fast.pte": MS, "slow.pte": 3 * MS}, seconds=0.5, gate=0.05))
    shown = {}
    for width in (1200, 390):
        page.set_viewport_size({"width": width, "height": 800})
        badges = page.locator("td .badge:visible")
        shown[width] = sorted(badges.all_inner_texts())
        assert max(badges.evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")) <= width
    assert shown[390] == shown[1200] and {"faster", "slower", "pass", "fail"} <= set(shown[390])


def test_a_verdict_on_outputs_wraps_on_a_phone(visit):
    report = report_of({"old.pte": MS, "new.pte": MS}, seconds=0.5)
    against = "distilbert-base-uncased-finetuned-sst-2-english.pte"
    report.cases[1].outputs = [OutputReport(dtype="float32", shape=(2,), against=against, result="fail")]
    page = visit(report, width=360)
    assert page.locator(".facts .badge").count() and page.evaluate("document.documentElement.scrollWidth") == 360


def test_so_does_the_page_of_a_table(visit, tmp_path):
    name = MARKUP.replace('"', '""')
    for file, shift in (("old.csv", 0), ("new.csv", 500)):
        (tmp_path / file).write_text(f'"{name}",b\n' + "".join(f"{n + shift},{-2 * n}\n" for n in range(200)))
    report = data(tmp_path / "new.csv", tmp_path / "old.csv", save=tmp_path / "data.fairlap")
    page = visit(report, width=360)
    check_whole(page)
    assert page.locator(".matrix .value").all_text_contents() == ["1.00", "-1.00", "-1.00", "1.00"]


def test_sorting_goes_by_value_and_covers_the_hidden_rows(visit):
    page = visit(profile())
    assert column(page, 3)[:2] == ["40.0 µs", "39.0 µs"]
    page.get_by_label("Sort by Time").first.click()
    page.get_by_label("Sort by Time").first.press("Enter")
    assert column(page, 3) == [f"{n}.00 µs" for n in range(1, 10)] + ["10.0 µs"]
    assert page.locator("th[aria-sort=ascending]").inner_text() == "Time"
    page.get_by_label("Sort by Operator").click()
    assert column(page, 1)[4].startswith("net.blocks.1.a")
    for _ in range(2):  # Rows with no rate come last in both directions.
        page.get_by_label("Sort by GFLOP/s").click()
        assert all(column(page, 5))


def test_filtering_needs_every_word(visit):
    page = visit(profile())
    page.get_by_label("Filter operators").fill("GELU blocks.3")
    assert column(page, 3) == ["16.0 µs"] and page.locator(".linked .table output").inner_text() == "1 of 40"
    page.get_by_label("Filter operators").fill("net.py:10 blocks.0")
    assert column(page, 3) == ["1.00 µs"]
    page.get_by_label("Filter operators").fill("")
    page.get_by_label("Show all 40").check()
    assert len(column(page, 3)) == 40


def test_a_box_is_as_wide_as_its_time_and_zooming_narrows_the_table(visit):
    page = visit(profile())
    whole = page.locator(".icicle").evaluate("(chart) => chart.clientWidth")
    assert box_of(page, 39).bounding_box()["width"] == pytest.approx(whole * 40 / 1025, abs=2)
    page.locator(".icicle > svg", has_text="net.blocks.9 ").first.locator(".edge").click()
    assert box_of(page, 39).bounding_box()["width"] == pytest.approx(whole * 40 / (37 + 38 + 39 + 40), abs=2)
    assert not box_of(page, 35).is_visible()
    assert column(page, 3) == ["40.0 µs", "39.0 µs", "38.0 µs", "37.0 µs"]
    page.get_by_text("Reset zoom").click()
    assert box_of(page, 35).is_visible() and len(column(page, 3)) == 10


def test_a_zoomed_module_keeps_its_operators_that_read_zero(visit):
    page = visit(profile(instant=[36]))
    page.locator(".icicle > svg", has_text="net.blocks.9 ").first.locator(".edge").click()
    assert column(page, 3) == ["40.0 µs", "39.0 µs", "38.0 µs", "0 ns"] and not box_of(page, 36).is_visible()


def test_the_keyboard_moves_and_zooms(visit):
    page = visit(profile())
    page.locator(".icicle [tabindex]").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert column(page, 3) == ["36.0 µs", "35.0 µs", "34.0 µs", "33.0 µs"]
    assert "net.blocks.8" in page.locator("#tip").inner_text()
    page.keyboard.press("Escape")
    assert len(column(page, 3)) == 10 and page.locator(".icicle [tabindex]").count() == 1


def test_a_name_shows_its_definition_on_hover_and_on_focus(visit):
    page = visit(profile())
    page.get_by_role("link", name="Peak memory").first.hover()
    assert CATALOG["peak_memory"].definition[:40] in page.locator("#tip").inner_text()
    page.locator(".tiles").get_by_role("link", name="Load time").focus()
    assert CATALOG["load_time"].definition[:30] in page.locator("#tip").inner_text() and page.is_visible("#tip")
    page.keyboard.press("Escape")
    assert not page.is_visible("#tip")


def test_a_page_reads_without_scripts(visit):
    page = visit(profile(), scripts=False)
    assert box_of(page, 39).is_visible() and not page.get_by_label("Filter operators").is_visible()
    page.get_by_label("Show all 40").check()
    assert len(column(page, 3)) == 40
    page.get_by_role("link", name="Peak memory").first.hover()
    assert 0 < page.locator("#about-peak_memory").bounding_box()["y"] < page.viewport_size["height"]


def test_light_and_dark_both_have_contrast(visit):
    page, backgrounds = visit(comparison()), set()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(CONTRAST) >= 4.5
    assert len(backgrounds) == 2


def test_a_page_works_in_a_notebook_frame(visit):
    inner = escape(page_of(profile()))
    page = visit(
        f'<meta charset="utf-8"><iframe sandbox="allow-scripts" width=900 height=500 srcdoc="{inner}"></iframe>'
    )
    frame = page.frame_locator("iframe")
    frame.locator("nav").get_by_text("Memory").click()
    frame.get_by_label("Filter operators").fill("blocks.3")
    assert frame.locator(OPERATORS).count() == 4
