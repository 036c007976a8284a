"""The runner's side of the line protocol: commands on stdin, answers on stdout, everything else on stderr."""

import gc
import json
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn, Protocol
from urllib.parse import unquote_to_bytes

from . import system
from .cold import COLD_START
from .layout import scatter_heap

Answer = dict[str, Any]


class Refusal(Exception):
    """Raised with a code and a message, which become the answer."""


class Command:
    def __init__(self, line: bytes) -> None:
        verb, *words = line.split() or [b""]
        self.verb = verb.decode(errors="replace")
        self._fields: dict[str, list[str]] = {}
        for word in words:
            key, equals, value = word.partition(b"=")
            if not equals:
                raise Refusal("BadCommand", f"expected key=value, not {os.fsdecode(word)}")
            self._fields.setdefault(os.fsdecode(key), []).append(os.fsdecode(unquote_to_bytes(value)))

    def all(self, key: str) -> list[str]:
        return self._fields.get(key, [])

    def text(self, key: str) -> str:
        if not self.all(key):
            raise Refusal("BadCommand", f"{self.verb} needs {key}")
        return self.all(key)[-1]

    def numbers(self, key: str) -> list[int]:
        try:
            return [int(part) for part in self.text(key).split(",") if part]
        except ValueError:
            raise Refusal("BadCommand", f"{key} takes whole numbers") from None

    def number(self, key: str, otherwise: int = 0) -> int:
        return (self.numbers(key) or [otherwise])[0] if self.all(key) else otherwise


class Worker(Protocol):
    """Answers each command with its method of that name. `memory`, `evict`, `cold` and `quit` are answered for it."""

    abilities: list[str]  # For the greeting.
    verbs: tuple[str, ...]


def chosen_threads(command: Command, own_choice: int) -> int:
    """Returns the threads that `setup` asks for, or else the runtime's own choice within the CPUs allowed."""
    threads = command.number("threads", min(own_choice, command.number("cpus", own_choice)))
    if not 1 <= threads <= 1024:
        raise Refusal("InvalidArgument", "threads must be from 1 to 1024")
    return threads


def serve(make_worker: Callable[[], Worker]) -> NoReturn:
    system.die_with_host()
    # Runtimes print to stdout, even when imported, so the answers move to a descriptor that they don't know.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def say(answer: Answer) -> None:
        answers.write(json.dumps(answer, separators=(",", ":")) + "\n")

    # Imports make many objects and little garbage. Searching them takes a fifth of the time that torch needs to load.
    gc.disable()
    worker = make_worker()
    gc.freeze()
    gc.enable()
    COLD_START.ready()
    say({"protocol": 1, "runner": "python", "abilities": worker.abilities + (["cold"] if COLD_START.timed else [])})
    for line in sys.stdin.buffer:
        answer = _answer(worker, line)
        say(answer)
        if answer.get("done"):
            break
    os._exit(0)  # Taking a runtime apart is slow, and can crash.


def _answer(worker: Worker, line: bytes) -> Answer:
    try:
        command = Command(line)
        if command.verb == "quit":
            return {"done": True}
        if command.verb == "memory":
            return dict(zip(("current", "peak"), system.process_memory(), strict=True))
        if command.verb == "evict" and COLD_START.timed:
            return COLD_START.evict(command.text("file"))
        if command.verb == "cold" and COLD_START.timed:
            if not (parts := COLD_START.answer()):
                raise Refusal("InvalidState", "cold comes after the first result")
            return parts
        if command.verb not in worker.verbs:
            raise Refusal("BadCommand", f"unknown command {command.verb}")
        if command.verb == "load":
            system.reset_peak_memory()  # Importing can take more than the process then keeps.
        answer: Answer = getattr(worker, command.verb)(command)
        if command.verb == "setup":
            scatter_heap()
        return answer
    except Refusal as refusal:
        code, message = refusal.args
    except MemoryError:
        code, message = "MemoryAllocationFailed", "allocating memory"
    except OSError as error:
        code, message = "AccessFailed", str(error)
    except Exception as error:
        code, message = "Internal", f"{type(error).__name__}: {error}"
    return {"error": code, "message": message.encode(errors="replace").decode()}
