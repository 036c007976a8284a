"""Times the page of a record with 5,000 operators and a million samples, against a bare table of the operators.

Run from the checkout, with chromium on PATH: python benchmarks/pages.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

sys.path.extend(str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/view"))
from browsing import chromium
from sample_reports import add_trace
from scripted import MS, record_of

from fairlap.record import store
from fairlap.record.observations import Series

OPERATORS, SAMPLES, LAUNCHES, REPEATS = 5000, 1_000_000, 20, 5
TARGET_SECONDS = 2
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
ACTIONS = {
    "sort": "document.querySelector('.linked th').click()",
    "filter": "Object.assign(document.querySelector('.linked input'), {value: 'b'}).dispatchEvent(new Event('input'))",
    "zoom": "document.querySelector('.icicle').children[2].dispatchEvent(new Event('click', {bubbles: true}))",
}


def save_record(path):
    record = record_of({"large.pte": 2 * MS})
    [case] = record.header.cases
    samples = np.random.default_rng(0).lognormal(np.log(2 * MS), 0.05, SAMPLES).astype(int)
    blocks = np.array([(launch, 0, SAMPLES // LAUNCHES) for launch in range(LAUNCHES)])
    case.series["latency"] = Series(samples=record.add_array("s", samples), blocks=record.add_array("b", blocks))
    add_trace(record, case, blocks=OPERATORS // 4)
    store.save(record, path)


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def visit(browser, file, *actions):
    """The seconds until the page is painted, and then until each action's result is."""
    with browser.new_page() as page:
        opening = timed(lambda: (page.goto(file.as_uri()), page.evaluate(PAINTED)))
        return [opening, *(timed(partial(page.evaluate, f"{action}; {PAINTED}")) for action in actions)]


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        record, page, peer = (Path(folder, name) for name in ("large.fairlap", "large.html", "peer.html"))
        save_record(record)
        command = [sys.executable, "-m", "fairlap", "report", record, "--html", page]
        writing = timed(lambda: subprocess.run(command, capture_output=True, check=True))
        print(f"fairlap report --html: {writing:.2f} s, {page.stat().st_size / 1e6:.1f} MB")
        peer.write_text("<!doctype html><table>" + "".join("<tr>" + f"<td>cell {n}" * 9 for n in range(OPERATORS)))
        rounds = [visit(browser, peer) + visit(browser, page, *ACTIONS.values()) for _ in range(REPEATS)]
    bare, opening, *others = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"open: {opening:.2f} s (target {TARGET_SECONDS} s), {opening / bare:.2f} times the bare table's {bare:.2f} s"
    )
    print(", ".join(f"{name}: {seconds:.2f} s" for name, seconds in zip(ACTIONS, others, strict=True)))
    sys.exit(opening > TARGET_SECONDS)


if __name__ == "__main__":
    main()
