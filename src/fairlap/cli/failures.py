"""The one place where failures become messages and exit codes. It imports little, so as to be ready at once."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

from fairlap.errors import FairlapError, InputError, MeasureError

CLOSED_PIPE = 141  # As a shell shows a program that SIGPIPE ended.
_received: list[int] = []


def unwind_on_signals() -> None:
    """Each then ends the command as Ctrl-C does, so that runners and half-written files go too."""

    def unwind(number: int, frame: FrameType | None) -> None:
        _received.append(number)
        sys.excepthook = lambda *error: None  # An extension module that is loading prints what interrupts it.
        sys.unraisablehook = repeat
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    def repeat(ignored: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finalizer, and the command would go on."""
        if isinstance(ignored.exc_value, KeyboardInterrupt | SystemExit):
            threading.Timer(0.01, os.kill, (os.getpid(), _received[0])).start()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, unwind)


@contextmanager
def reported(*others: type[BaseException]) -> Iterator[None]:
    """Ends the program on any failure but `others`, and never with the code of a gate."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, (SystemExit, *others)):
            raise
        if os.environ.get("FAIRLAP_DEBUG"):
            sys.__excepthook__(type(error), error, error.__traceback__)
        _end(error)


def drop_stdout() -> None:
    """Python would otherwise try the unwritten rest again as it exits, and change the exit code."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _end(error: BaseException) -> NoReturn:
    # A library that is interrupted while it loads raises an error of its own.
    if _received or isinstance(error, KeyboardInterrupt):
        print("Error: Interrupted.", file=sys.stderr)
        sys.exit(128 + (_received[0] if _received else signal.SIGINT))
    if isinstance(error, BrokenPipeError):  # The reader has left, as `head` does.
        drop_stdout()
        sys.exit(CLOSED_PIPE)
    if isinstance(error, FairlapError):
        _fail(str(error), error.exit_code)
    if isinstance(error, OSError):
        drop_stdout()
        subject = f"{error.filename}: " if error.filename else ""
        advice = "Check the path, its permissions and the free space."
        _fail(f"{subject}{error.strerror or error}. {advice}", InputError.exit_code)
    cause = f" ({error})" if str(error) else ""
    if isinstance(error, MemoryError):
        _fail(f"fairlap ran out of memory{cause}. Give smaller inputs, or free some memory.", MeasureError.exit_code)
    advice = "Run it again with FAIRLAP_DEBUG=1 to see where, and report that."
    _fail(f"fairlap met an unexpected {type(error).__name__}{cause}. {advice}", MeasureError.exit_code)


def _fail(message: str, exit_code: int) -> NoReturn:
    try:
        from fairlap.view.escaping import plain

        message = plain(message, lines=True)
    except (ImportError, MemoryError):  # The failure may be that nothing more can be loaded.
        message = ascii(message)
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(exit_code)
