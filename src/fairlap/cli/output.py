"""Results go to stdout, and progress to stderr."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fairlap.cli.failures import CLOSED_PIPE, drop_stdout
from fairlap.cli.options import Form
from fairlap.errors import InputError
from fairlap.reports import Report, Warning, warning
from fairlap.view.escaping import plain
from fairlap.view.markdown import write_markdown
from fairlap.view.result import Shown, delivering
from fairlap.view.terminal import console, write_terminal

if TYPE_CHECKING:
    from fairlap.benchmark.result import Result


def show(result: Shown, form: Form) -> None:
    """Shows a result whose own exit code doesn't count, and exits if some of it could not be delivered."""
    if code := deliver(result, form):
        sys.exit(code)


def finish(result: Shown, form: Form) -> None:
    """Shows what was just measured, and exits with its code."""
    sys.exit(deliver(result, form, measured=True))


def deliver(
    result: Shown,
    form: Form,
    files: Mapping[Path, Callable[[Path], object]] | None = None,
    measured: bool = False,
) -> int:
    """Prints the result and writes its files, each whatever became of the others. Returns the exit code.

    The result's own code counts if it was just `measured`.
    """
    missing = [each for each in getattr(result, "warnings", []) if each.code == "file-not-written"]
    # The files come first, since a reader such as a pager can hold up the printing.
    for path, write in (files or {}).items():
        with delivering(path, missing):
            write(path)
    if page := form.page:
        with delivering(page, missing):
            result.to_html(page)
            print(f"Page: {plain(str(page))}", file=sys.stderr)
    read = _print_result(result, form, missing)
    errors = [each.message for each in missing]
    code = 0
    if measured and isinstance(result, Report):
        code = result.exit_code
        if form.json or form.markdown or not read or not sys.stdout.isatty():  # Otherwise the user has just read them.
            errors += [f"{plain(case.label)}: {case.error}" for case in result.cases if case.error]
    for error in errors:
        print(f"Error: {plain(error, lines=True)}", file=sys.stderr)
    return InputError.exit_code if missing else code or (0 if read else CLOSED_PIPE)


def _print_result(result: Shown, form: Form, missing: list[Warning]) -> bool:
    """Returns whether it all went out."""
    if sys.stdout is None:
        return False
    if form.json:
        text = result.to_json()
    else:
        document = cast("Result", result).document(form.by) if form.by else result.document()
        text = write_markdown(document) if form.markdown else write_terminal(document)
    try:
        print_json(text) if form.json else print(text, flush=True)
    except OSError as error:
        drop_stdout()
        if not isinstance(error, BrokenPipeError):  # A reader may leave early, as `head` does.
            missing.append(warning("file-not-written", f"The report could not be printed: {error.strerror}."))
        return False
    return True


def print_json(text: str) -> None:
    """As UTF-8, whatever the locale."""
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()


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
