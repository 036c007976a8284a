"""What a reader does on the pages of a profile and of a history."""

from datetime import timedelta
from itertools import combinations
from pathlib import Path

import pytest
from browsing import CHROMIUM, chromium
from sample_reports import profile
from scripted import MS, record_of

from fairlap.benchmark.result import Result
from fairlap.trends.analysis import report_history
from fairlap.trends.document import HistoryResult

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        yield browser.new_page(viewport={"width": 360, "height": 720})


def show(page, result, folder):
    result.to_html(folder / "page.html")
    page.goto((folder / "page.html").as_uri())


def history(**latencies):
    records = []
    for name, series in latencies.items():
        for day, ms in enumerate(series):
            record = record_of({name: ms * MS}, seconds=0.05)
            record.header.created += timedelta(days=day)
            record.path = Path(f"{name}{day}.fairlap")
            records.append(record)
    return HistoryResult(lines=report_history(records, ["latency"]), warnings=[])


def test_a_filter_finds_a_typed_shape_and_holds_after_back(page, tmp_path):
    show(page, Result.of(profile()), tmp_path)
    page.get_by_label("Filter operators").fill("56x56 blocks.3")
    assert page.locator(".linked tbody tr").count() == 4
    page.goto("about:blank")
    page.go_back()
    page.get_by_text("4 of 40").wait_for(timeout=3000)
    assert page.locator(".linked tbody tr").count() == 4


def test_no_tip_covers_what_a_zoom_reveals(page, tmp_path):
    show(page, Result.of(profile()), tmp_path)
    box = page.locator(".icicle > svg", has_text="net.blocks.9").first.locator(".edge")
    box.hover()
    assert page.is_visible("#tip")
    box.click()
    assert page.get_by_text("Reset zoom").is_enabled() and not page.is_visible("#tip")


def test_steps_sort_by_size_and_rows_open_their_charts(page, tmp_path):
    show(page, history(a=[2, 1], b=[2, 3.6], c=[2, 0.5], d=[2, 6], e=[2, 2]), tmp_path)
    page.get_by_label("Sort by Latest step").click()
    assert page.locator("tbody").first.locator("a").all_inner_texts() == list("dbace")
    page.get_by_role("link", name="c", exact=True).click()
    assert page.locator("details[open] summary b").inner_text() == "c"
    assert page.get_by_label("Latency over time").locator("visible=true").count() == 1


def test_the_labels_of_steps_never_overlap(page, tmp_path):
    show(page, history(a=[1] * 8 + [1.5] * 3 + [2.2] * 3 + [3.3] * 3 + [5] * 8), tmp_path)
    boxes = [label.bounding_box() for label in page.locator("text.remark").all()]
    assert len(boxes) > 1
    assert all(one["x"] + one["width"] <= other["x"] for one, other in combinations(boxes, 2))
