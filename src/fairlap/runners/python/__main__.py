"""`python __main__.py NAME` serves the protocol with the worker that this folder's `NAME.make_worker()` returns."""

import importlib
import importlib.util
import os
import sys
import time
from pathlib import Path

PACKAGE = "fairlap_workers"


def main() -> None:
    if sys.platform == "linux" and "FAIRLAP_COLD" in os.environ and "FAIRLAP_STARTED" not in os.environ:
        # The kernel tells when a process began only to 10 ms, so the program notes the time and starts again.
        os.execve(sys.executable, sys.orig_argv, {**os.environ, "FAIRLAP_STARTED": str(time.monotonic_ns())})
    folder = Path(__file__).resolve().parent
    # On the path, this folder's modules would hide the runtimes that they are named after.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location(PACKAGE, folder / "__init__.py")
    assert spec
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    serve = importlib.import_module(f"{PACKAGE}.protocol").serve
    serve(lambda: importlib.import_module(f"{PACKAGE}.{sys.argv[1]}").make_worker())


if __name__ == "__main__":
    main()
