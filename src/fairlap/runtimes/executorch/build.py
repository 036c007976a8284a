"""Compiles the native runner on first use, on the device that holds the wheel."""

import hashlib
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from fairlap.errors import MeasureError
from fairlap.platforms import HERE, Bundle, Platform, cache_folder
from fairlap.protocol import log_ending
from fairlap.runtimes.executorch.install import Install

SOURCES = Path(__file__).parents[2] / "runners" / "native"

# Each command builds apart and renames, so two at once never see half a file.
_BUILD = """
stem=$1; shift
mkdir -p "${stem%/*}" && touch "$stem.$$" && rm "$stem.$$" || exit 73
"$@" -o "$TMPDIR/runner" && runner=$stem-$(($(wc -c < "$TMPDIR/runner"))) &&
  mv "$TMPDIR/runner" "$stem.$$" && mv "$stem.$$" "$runner" && printf '\\n%s' "$runner"
"""
_CANNOT_WRITE = 73
# A runner's name ends in its size. One that was cut short would crash as it starts, and the model would be blamed.
_FIND_WHOLE = """
for runner in "$1"-*; do
  [ -x "$runner" ] && [ $(wc -c < "$runner") = "${runner##*-}" ] && printf %s "$runner" && exit
done
"""
_FIND_COMPILER = 'for name; do command -v "$name" && exec "$name" --version; done'


@dataclass(frozen=True)
class _Compiler:
    command: list[str]
    name: str
    flags: list[str]


def build_runner(install: Install, platform: Platform = HERE) -> tuple[str, str]:
    """Returns the device's path of the runner for this very build of ExecuTorch, and the compiler's name."""
    compiler = _find_compiler(platform)
    files = sorted([*SOURCES.glob("*.cpp"), *SOURCES.glob("*.h")])
    # One version's headers with another's libraries load without complaint, then crash.
    key = hashlib.sha256(repr((_command(compiler, install, []), compiler.name, install.build)).encode())
    for file in files:
        key.update(file.read_bytes())
    stem = f"{platform.folder or cache_folder()}/runner-{key.hexdigest()[:16]}"
    if not (runner := platform.call(["/bin/sh", "-c", _FIND_WHOLE, "sh", stem]).stdout):
        where = f" on {platform.device}" if platform.remote else ""
        print(f"Compiling the runner for ExecuTorch {install.version or install.folder}{where} (once)", file=sys.stderr)
        folder = PurePath(platform.stage(Bundle(files[0], tuple(files[1:])))).parent
        sources = [folder / file.name for file in files if file.suffix == ".cpp"]
        built = platform.call(["/bin/sh", "-c", _BUILD, "sh", stem, *_command(compiler, install, sources)])
        if built.returncode == _CANNOT_WRITE:
            advice = "Make it writable" + ("" if platform.remote else ", or set FAIRLAP_CACHE to a folder that is")
            raise MeasureError(
                f"The runner can't be kept in {PurePath(stem).parent}{where}. {advice}.{log_ending(built.stderr)}"
            )
        if built.returncode:
            raise MeasureError(f"The runner didn't compile{where}. {_why(built.stderr)}{log_ending(built.stderr, 15)}")
        runner = built.stdout.splitlines()[-1]
    return runner, compiler.name


def compile_command(install: Install, sources: Sequence[PurePath]) -> list[str]:
    """Returns the command that compiles against an install on this machine."""
    return _command(_find_compiler(HERE), install, sources)


def _command(compiler: _Compiler, install: Install, sources: Sequence[PurePath]) -> list[str]:
    include = f"{install.folder}/include"
    tracer = any("etdump" in PurePath(library).name for library in install.libraries)
    # Kernel and backend libraries only register themselves, so the linker would drop them. And RPATH,
    # unlike RUNPATH, wins over an LD_LIBRARY_PATH that leads to another ExecuTorch.
    linux = ["-Wl,--no-as-needed,--disable-new-dtags", "-ldl"] if install.system == "linux" else []
    return [
        *compiler.command,
        *("-std=c++17", "-O2", "-Wall", "-Wextra", "-DC10_USING_CUSTOM_GENERATED_MACROS"),
        *(["-DET_EVENT_TRACER_ENABLED", "-DFAIRLAP_ETDUMP"] if tracer else []),
        *("-isystem", include, "-isystem", f"{include}/executorch/runtime/core/portable_type/c10"),
        *compiler.flags,
        *map(str, sources),
        *linux,
        *install.libraries,
        *("-Xlinker", "-rpath", "-Xlinker", f"{install.folder}/lib"),
    ]


def _find_compiler(platform: Platform) -> _Compiler:
    variables = platform.call(["/bin/sh", "-c", r'printf "%s\0%s" "$CXX" "$CXXFLAGS"']).stdout
    chosen, flags = map(shlex.split, variables.split("\0"))
    found = platform.call(["/bin/sh", "-c", _FIND_COMPILER, "sh", *(chosen[:1] or ["c++", "g++", "clang++"])])
    program, name, *_ = [*found.stdout.splitlines(), "", ""]
    if program and not found.returncode:
        return _Compiler([program, *chosen[1:]], name, flags)
    cause = f"CXX names {chosen[0]}, which isn't there" if chosen else "there is none on PATH"
    if program:  # As the stub on a Mac without the developer tools does.
        cause = f"{program} doesn't run"
    where = f" on {platform.device}" if platform.remote else ""
    raise MeasureError(
        f"fairlap compiles its runner once, and needs a C++17 compiler{where}: "
        f"{cause}. Install one with `sudo apt install g++` (Debian, Ubuntu), `sudo dnf install gcc-c++` (Fedora) or "
        "`xcode-select --install` (macOS)."
    )


def _why(log: str) -> str:
    if "No space left" in log:
        return "The disk is full: free some space."
    if "Killed" in log or "out of memory" in log or "memory exhausted" in log:
        return "The compiler ran out of memory: close other programs, or add swap."
    return "It needs GCC 9 or Clang 10 or later (set CXX to choose), and ExecuTorch 1.5.1 or 1.6."
