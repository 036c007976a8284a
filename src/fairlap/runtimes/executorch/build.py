"""Compiles the native runner on first use."""

import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

from fairlap.errors import MeasureError
from fairlap.protocol import log_ending
from fairlap.runtimes.executorch.install import Install

SOURCES = Path(__file__).parents[2] / "runners" / "native"


def cache_folder() -> Path:
    return Path(os.environ.get("FAIRLAP_CACHE") or platformdirs.user_cache_path("fairlap")).absolute()


def build_runner(install: Install) -> tuple[Path, str]:
    """The runner for this very build of ExecuTorch, and the compiler's name."""
    command = compile_command(install, sorted(SOURCES.glob("*.cpp")))
    compiler = _compiler_name(command[0])
    # One version's headers with another's libraries load without complaint, then crash.
    key = hashlib.sha256(repr((command, compiler, install.build)).encode())
    for source in sorted([*SOURCES.glob("*.cpp"), *SOURCES.glob("*.h")]):
        key.update(source.read_bytes())
    runner = cache_folder() / f"runner-{key.hexdigest()[:16]}"
    if not runner.exists():
        print(f"Compiling the runner for ExecuTorch {install.version or install.folder} (once)", file=sys.stderr)
        runner.parent.mkdir(parents=True, exist_ok=True)
        # Each command builds apart and renames, so two at once never see half a file.
        with tempfile.TemporaryDirectory(dir=runner.parent) as folder:
            _compile([*command, "-o", f"{folder}/runner"], folder)
            Path(folder, "runner").replace(runner)
    return runner, compiler


def compile_command(install: Install, sources: list[Path]) -> list[str]:
    include = install.folder / "include"
    tracer = any("etdump" in library.name for library in install.libraries)
    # Kernel and backend libraries only register themselves, so the linker would drop them. And RPATH,
    # unlike RUNPATH, wins over an LD_LIBRARY_PATH that leads to another ExecuTorch.
    linux = ["-Wl,--no-as-needed,--disable-new-dtags", "-ldl"] if sys.platform == "linux" else []
    return [
        *_compiler(),
        *("-std=c++17", "-O2", "-Wall", "-Wextra", "-DC10_USING_CUSTOM_GENERATED_MACROS"),
        *(["-DET_EVENT_TRACER_ENABLED", "-DFAIRLAP_ETDUMP"] if tracer else []),
        *("-isystem", str(include), "-isystem", str(include / "executorch/runtime/core/portable_type/c10")),
        *shlex.split(os.environ.get("CXXFLAGS", "")),
        *map(str, sources),
        *linux,
        *map(str, install.libraries),
        *("-Xlinker", "-rpath", "-Xlinker", str(install.folder / "lib")),
    ]


def _compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if found := shutil.which(command[0]):
            return [found, *command[1:]]
    raise _no_compiler(f"CXX names {chosen[0]}, which isn't there" if chosen else "there is none on PATH")


@cache
def _compiler_name(program: str) -> str:
    found = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    if found.returncode:  # As the stub on a Mac without the developer tools does.
        raise _no_compiler(f"{program} doesn't run")
    return found.stdout.partition("\n")[0]


def _no_compiler(cause: str) -> MeasureError:
    return MeasureError(
        f"fairlap compiles its runner once, and needs a C++17 compiler: {cause}. Install one with "
        "`sudo apt install g++` (Debian, Ubuntu), `sudo dnf install gcc-c++` (Fedora) or "
        "`xcode-select --install` (macOS)."
    )


def _compile(command: list[str], scratch: str) -> None:
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env={**os.environ, "TMPDIR": scratch},
        process_group=0,
    ) as compiler:
        try:
            log = compiler.communicate()[0]
        except BaseException:
            os.killpg(compiler.pid, signal.SIGKILL)  # The compiler has children of its own.
            raise
    if compiler.returncode:
        raise MeasureError(
            "The runner didn't compile. It needs GCC 9 or Clang 10 or later (set CXX to choose), and "
            f"ExecuTorch 1.5.1 or 1.6.{log_ending(log, 15)}"
        )
