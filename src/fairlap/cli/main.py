"""The `fairlap` program."""

import atexit
import gc
import io
import sys
from typing import Any

from fairlap.cli.failures import reported, unwind_on_signals


class _Log(io.FileIO):
    """Progress that nobody reads, or that has no room, must not end a measurement."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def main() -> None:
    # Imports make many objects and little garbage. Searching them, now and on exit, takes longer than a report.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    with reported():
        if sys.platform != "win32":
            unwind_on_signals()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        if sys.stderr is None:
            sys.stderr = io.StringIO()  # Otherwise `print` would send the progress to stdout.
        elif isinstance(sys.stderr, io.TextIOWrapper):
            log = _Log(2, "w", closefd=False)
            sys.stderr = io.TextIOWrapper(log, sys.stderr.encoding, "backslashreplace", write_through=True)
        __getattr__("cli")(prog_name="fairlap")


def __getattr__(name: str) -> Any:
    """The commands load only when they are wanted, so that a Ctrl-C during their imports is reported too."""
    if name != "cli":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from fairlap.cli.commands import cli

    return cli
