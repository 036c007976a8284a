"""The build of llama.cpp that a target names, and whether it suits the device's CPU."""

import re
import signal
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import msgspec

from fairlap.errors import InputError
from fairlap.platforms import Platform
from fairlap.record.observations import Runtime
from fairlap.runtimes.environments import find_python
from fairlap.runtimes.llama_cpp.model import NAME
from fairlap.runtimes.target import Target
from fairlap.runtimes.workers import WORKERS, missing_package

PACKAGE = "llama-cpp-python"
REBUILD = f"pip install --force-reinstall --no-deps --no-cache-dir {PACKAGE}"
# The features that ggml's kernels depend on, by its names and by Linux's.
_FLAGS = {
    "AVX": "avx", "AVX2": "avx2", "FMA": "fma", "F16C": "f16c", "AVX_VNNI": "avx_vnni", "AVX512": "avx512f",
    "AVX512_VNNI": "avx512_vnni", "AVX512_BF16": "avx512_bf16", "AMX_INT8": "amx_int8",
    "FP16_VA": "asimdhp", "DOTPROD": "asimddp", "MATMUL_INT8": "i8mm",
}  # fmt: skip
_FIND = """
case $1 in "~"/*) path=$HOME/${1#??};; *) path=$1;; esac
for folder in "$path" "$path/lib" "$path/bin" "$path/build/bin"; do
  if [ -f "$folder/libllama.so" ] || [ -f "$folder/libllama.dylib" ]; then printf %s "$folder"; exit; fi
done
"""


class Described(msgspec.Struct):
    folder: str
    version: str | None
    sha256: str
    system: str  # As llama.cpp prints it: "CPU : AVX = 1 | AVX2 = 1 | ".
    cpu_flags: list[str]  # Empty where the system isn't Linux.


@dataclass(frozen=True)
class Build:
    folder: str  # On the device.
    runtime: Runtime
    host: Target  # The target whose environment runs the worker.


def find_build(target: Target) -> Build:
    """Returns the build in the target's environment or folder, and refuses one that this CPU can't run."""
    if target.accelerator not in (None, "cpu"):
        raise InputError(f"{NAME} uses every backend that it was built with. Give that build with --runtime.")
    folder = target.platform.call(["/bin/sh", "-c", _FIND, "sh", str(target.install)]).stdout if target.install else ""
    host = replace(target, install=None) if folder else target
    return Build(*_describe(host.install, folder, target.platform), host)


def runtime_of(found: Described) -> Runtime:
    """Returns what a record keeps of a build, and refuses one with instructions that the CPU lacks."""
    backends = [name for name in re.findall(r"(\w+) :", found.system) if name != "CPU"]
    features = re.findall(r"(\w+) = 1\b", found.system)
    offered = [name for name, flag in _FLAGS.items() if flag in found.cpu_flags]
    if found.cpu_flags and (foreign := [name for name in features if name in _FLAGS and name not in offered]):
        raise built_for_another_cpu(f"It uses {', '.join(foreign)}, which this one lacks.")
    # The wider instructions do the same work.
    used = {*features, *(["AVX_VNNI"] if "AVX512_VNNI" in features else [])}
    return Runtime(
        name=NAME,
        version=found.version,
        build=found.sha256[:12],
        runner="python",
        features=[*backends, *features],
        unused_features=[name for name in offered if name not in used],
    )


def built_for_another_cpu(evidence: str) -> InputError:
    """Returns the error for a build that was copied or cached from another machine."""
    return InputError(f"This {NAME} was built for another CPU. {evidence} Build it again on the device: {REBUILD}")


@cache
def _describe(install: Path | None, folder: str, platform: Platform) -> tuple[str, Runtime]:
    script = platform.stage(WORKERS / "llama_cpp_build.py")
    called = platform.call([*find_python(install, platform), script, *filter(None, [folder])])
    if called.returncode in (-signal.SIGILL, 128 + signal.SIGILL):
        raise built_for_another_cpu("It stops at an illegal instruction.")
    reason = "".join(called.stderr.strip().splitlines()[-1:])
    if called.returncode and (folder or "has no llama_cpp" not in reason):
        raise InputError(f"The {NAME} in {folder or PACKAGE} can't be loaded: {reason}. Build it again.")
    if called.returncode:
        raise missing_package(install, platform, reason, PACKAGE, "gguf")
    found = msgspec.json.decode(called.stdout.splitlines()[-1], type=Described)
    return found.folder, runtime_of(found)
