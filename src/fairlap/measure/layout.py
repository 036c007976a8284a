"""Keeps where things lie in a runner's memory from favouring a side. docs/method.md gives the reasons."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from fairlap.platforms import Bundle, Platform
from fairlap.protocol import Fields, Runner, Value

_PAGE_BYTES = 4096


def with_random_layout(runner: Runner, platform: Platform) -> Runner:
    """Returns the runner with an environment that gives one launch a heap, stack and hash seed of its own."""
    # The command's seed is not used, because every run would then share the luck of the same few layouts.
    seed = str(secrets.randbits(32))
    environment = {**runner.environment, "FAIRLAP_LAYOUT": seed, "PYTHONHASHSEED": seed}
    # The stack begins where the environment ends. A remote command line may be short, and Linux shifts stacks itself.
    if not platform.remote:
        environment["FAIRLAP_PADDING"] = "x" * secrets.randbelow(_PAGE_BYTES)
    return replace(runner, environment=environment)


@contextmanager
def nameless(load: Fields, platform: Platform) -> Iterator[Fields]:
    """Yields the fields of `load` without the user's names, whose lengths would shift all that is allocated later."""
    load = {key: value for key, value in load.items() if key != "name"}
    if platform.remote:  # Files there are named by their hashes.
        yield load
        return
    with ExitStack() as cleanup:

        def link_to(path: Path) -> Path:
            # Making and removing a folder for the links would add milliseconds to a launch.
            link = Path(tempfile.gettempdir(), f"fairlap-{secrets.token_hex(8)}")
            cleanup.callback(link.unlink, missing_ok=True)
            link.symlink_to(path)
            return link

        def linked(key: str, value: Value) -> Value:
            if not isinstance(value, Path | Bundle):
                return value
            path = Path(value).absolute()
            # Runtimes look beside these for other files, and can tell a tokenizer's kind by its name.
            if isinstance(value, Bundle) or key == "tokenizer":
                return link_to(path.parent) / path.name
            return link_to(path)

        yield {
            key: [linked(key, each) for each in value] if isinstance(value, list) else linked(key, value)
            for key, value in load.items()
        }
