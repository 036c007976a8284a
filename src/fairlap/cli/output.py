"""Results go to stdout, and progress to stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from fairlap.api.results import Readable, Result, Viewable
from fairlap.render.markdown import render_markdown
from fairlap.render.terminal import render_report
from fairlap.render.text import console, drawn, plain

if TYPE_CHECKING:
    from fairlap.api.suite import SuiteResult


def show(result: Readable, form: str | None, by: str | None = None) -> None:
    """`by` chooses one table of a profile."""
    if form == "json":
        print_json(result.to_json())
    elif by and isinstance(result, Result):
        print(render_markdown(result, by) if form else drawn(render_report(result, by)), flush=True)
    else:
        print(result.to_markdown() if form else result, flush=True)
    if (path := click.get_current_context().meta.get("html")) and isinstance(result, Viewable):
        result.to_html(path)
        print(f"Page: {plain(str(path))}", file=sys.stderr)


def print_json(text: str) -> None:
    """As UTF-8, whatever the locale."""
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()


def finish(report: "Result | SuiteResult", form: str | None, by: str | None = None) -> None:
    """Shows what was just measured, and exits with its code."""
    show(report, form, by)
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
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    # Drawn only when told: a thread that refreshes it would run beside the measurement.
    with Progress(*columns, console=terminal, auto_refresh=False, transient=True) as bar:
        task = bar.add_task("Preparing", total=1)
        yield lambda doing, done: bar.update(task, description=plain(doing), completed=done or 0, refresh=True)
