"""Starts the runners that are written in Python, in fairlap's environment or in another."""

from functools import cache
from pathlib import Path

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.platforms import Bundle, Platform
from fairlap.protocol import Refused, log_ending
from fairlap.runtimes.environments import find_python, how_to_install
from fairlap.runtimes.target import Target

WORKERS = Path(__file__).parent.parent / "runners" / "python"
# A wheel can go by several names, such as onnxruntime-gpu, so it is found beside the module that it holds.
_VERSION = """
import sys
sys.path[:] = filter(None, sys.path)  # Not the current folder, which is the user's.
import glob, importlib.util as u, os
if sys.version_info < (3, 10): sys.exit("its Python is older than 3.10")
name = sys.argv[1]
spec = u.find_spec(name) or sys.exit("it has no " + name)
folders = [os.path.dirname(folder) for folder in spec.submodule_search_locations or []]
wheels = [w for folder in folders for w in glob.glob(os.path.join(glob.escape(folder), name + "*.dist-info"))]
def holds(wheel):  # Not onnxruntime-genai, for one. A system's package may have no list of its files.
    files = os.path.join(wheel, "RECORD")
    return not os.path.exists(files) or (name + "/__init__.py,") in open(files, encoding="utf-8").read()
wheels = list(filter(holds, wheels))
print(*(os.path.basename(w)[: -len(".dist-info")].rpartition("-")[2] for w in wheels[:1]))
"""


def worker_program(target: Target, worker: str) -> list[str | Path | Bundle]:
    """Returns the command that starts a worker, which is named by its module in runners/python."""
    sources = Bundle(WORKERS / "__main__.py", tuple(sorted(WORKERS.glob("*.py"))))
    return [*find_python(target.install, target.platform), sources, worker]


@cache
def installed_version(install: Path | None, platform: Platform, module: str, package: str, extra: str) -> str | None:
    """Returns the version of the wheel that holds `module`, without importing it. It refuses if there is none."""
    found = platform.call([*find_python(install, platform), "-c", _VERSION, module])
    if found.returncode == 0:
        return found.stdout.splitlines()[-1] or None  # An environment can print when it starts.
    raise missing_package(install, platform, "".join(found.stderr.strip().splitlines()[-1:]), package, extra)


def missing_package(install: Path | None, platform: Platform, reason: str, package: str, extra: str) -> InputError:
    """Returns the error for an environment that lacks a runtime, with the command that installs it there."""
    if install is None and platform.remote:
        return InputError(f"{platform.device} can't run this model: {reason}. {how_to_install(package)}")
    if install is None:
        advice = f"In fairlap's checkout, run: pip install '.[{extra}]'"
        return InputError(f"Running this model needs {package}, which is not installed. {advice}")
    return InputError(f"--runtime {install} can't run this model: {reason}. Give an environment with {package}.")


def explain(runtime: str, refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal that doesn't depend on the runtime."""
    if refusal.error == "AcceleratorMissing":
        return InputError(f"this {runtime} has no accelerator {refusal.message}. Give another build with --runtime.")
    if refusal.error == "AcceleratorUnused":
        return InputError(
            f"{runtime} put no operator on the accelerator {refusal.message}, so the time would be the CPU's. "
            f"Check its hardware and drivers, or leave out --accelerator.{log_ending(log)}"
        )
    if refusal.error == "TooManyEvents":
        return too_many_events(runtime)
    return MeasureError(f"the runtime failed ({refusal.error}: {refusal.message}){log_ending(log)}")


def too_new(runtime: str, sign: str, remedy: str) -> FairlapError:
    """Returns the error for a model that uses what came after the runtime."""
    return InputError(
        f"the model is newer than this {runtime}: {sign}. Give a newer version with --runtime, or {remedy}."
    )


def too_many_events(runtime: str) -> FairlapError:
    """Returns the error for an inference that overflows the runtime's profiler."""
    return InputError(
        f"one inference runs more operators than {runtime}'s profiler has room for. "
        "Give inputs on which the model's loops end sooner, or measure it as a whole with `fairlap run`."
    )
