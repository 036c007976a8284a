"""Results go to stdout, and progress to stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click
import msgspec
from rich.console import RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from fairlap.analysis.report import Report
from fairlap.render.markdown import render_markdown
from fairlap.render.terminal import render_report
from fairlap.render.text import console, drawn, plain

Result = TypeVar("Result")


def show(result: Result, form: str | None, render: Callable[[Result], RenderableType]) -> None:
    if form == "json":
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    else:
        print(drawn(render(result)))
    sys.stdout.flush()
    _write_page(result)


def _write_page(result: Any) -> None:
    if path := click.get_current_context().meta.get("html"):
        from fairlap.render.html.files import write_page
        from fairlap.render.html.page import render_page

        write_page(render_page(result), path)
        print(f"Page: {plain(str(path))}", file=sys.stderr)


def show_report(report: Report, form: str | None, by: str | None = None) -> None:
    if form == "markdown":
        print(render_markdown(report, by))
        _write_page(report)
    else:
        show(report, form, lambda shown: render_report(shown, by))


def finish(report: Report, form: str | None, by: str | None = None) -> None:
    """Shows what was just measured, and exits with its code."""
    show_report(report, form, by)
    if form or not sys.stdout.isatty():  # Otherwise the user has just read them.
        for case in report.cases:
            if case.error:
                print(f"Error: {plain(case.label)}: {plain(case.error, lines=True)}", file=sys.stderr)
    sys.exit(report.exit_code)


@contextmanager
def progress() -> Iterator[Callable[[str, float | None], None]]:
    """A bar on a terminal, and a line for each quarter elsewhere."""
    terminal = console(stderr=True)
    if not terminal.is_terminal:
        last: object = None

        def log(doing: str, done: float | None) -> None:
            nonlocal last
            step = doing if done is None else int(done * 4)
            if step != last:
                print(plain(doing), file=sys.stderr)
            last = step

        yield log
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    # Drawn only when told: a thread that refreshes it would run beside the measurement.
    with Progress(*columns, console=terminal, auto_refresh=False, transient=True) as bar:
        task = bar.add_task("Preparing", total=1)
        yield lambda doing, done: bar.update(task, description=plain(doing), completed=done or 0, refresh=True)
