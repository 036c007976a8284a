"""An ExecuTorch wheel on a device, used as a C++ SDK."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath

import msgspec

from fairlap.errors import InputError
from fairlap.platforms import HERE, Platform, cache_folder
from fairlap.record.files import write_atomically
from fairlap.runtimes.environments import find_python, how_to_install
from fairlap.runtimes.executorch.fetched import fetched_folder, installed_folders

REQUIREMENT = "'executorch>=1.5.1,<1.7'"
_PROBE = Path(__file__).parents[2] / "runners" / "find_executorch.py"


@dataclass(frozen=True)
class Install:
    """Its paths are the device's."""

    folder: str
    version: str | None
    libraries: tuple[str, ...]  # Those that the runner links.
    backends: tuple[str, ...]  # The others.
    build: str  # A hash of the linked ones.
    system: str  # As sys.platform names it.

    def backend_libraries(self, backends: set[str]) -> list[str]:
        """Returns the libraries of these backends. Each costs memory, so only a model that uses it loads it."""
        wanted = " ".join(backends).lower()
        return [path for path in self.backends if PurePath(path).stem.rpartition("_")[2] in wanted]


@cache
def find_install(path: Path | None, platform: Platform = HERE) -> Install:
    """Returns the ExecuTorch at `path`, which is its own folder or a Python environment."""
    install = _probe(platform, None, str(path)) if path else None
    if install := install or (_own_install() if not path and platform == HERE else _probe(platform, path)):
        return install
    where = f"--runtime {path}" if path else "fairlap's environment"
    advice = f"Install one there: pip install {REQUIREMENT}"
    if platform.remote:
        where, advice = f"{where} on {platform.device}" if path else platform.device, how_to_install(REQUIREMENT)
    raise InputError(
        f"{where} has no ExecuTorch with C++ headers and libraries, as the Linux and macOS wheels "
        f"have from 1.5.1 on. {advice}"
    )


def _own_install() -> Install | None:
    """Returns the ExecuTorch in fairlap's environment or, where there is none at all, the one that fairlap fetches."""
    if folders := installed_folders():
        return _kept_probe(folders)
    fetched = fetched_folder()
    if install := _kept_probe([(fetched / "executorch").resolve()], str(fetched)):
        return install
    raise InputError(f"{fetched} lacks ExecuTorch's headers or libraries. Delete it, and fairlap fetches it again.")


def _kept_probe(folders: list[Path], *given: str) -> Install | None:
    """Probing takes 50 ms, so its answer is kept for as long as none of the files that it reads has been touched."""
    patterns = ("lib/*", "version.py", "include")
    files = [_PROBE, *(file for folder in folders for pattern in patterns for file in sorted(folder.glob(pattern)))]
    states = [(file, status.st_ino, status.st_ctime_ns) for file in files if file.exists() and (status := file.stat())]
    kept = cache_folder() / f"install-{hashlib.sha256(repr(states).encode()).hexdigest()[:16]}.json"
    with suppress(OSError, ValueError):
        return msgspec.json.decode(kept.read_bytes(), type=Install)
    install = _probe(HERE, None, *given)
    if install and Path(install.folder) in folders:
        with suppress(OSError, InputError), write_atomically(kept) as stream:
            stream.write(msgspec.json.encode(install))
    return install


def _probe(platform: Platform, environment: Path | None, *folder: str) -> Install | None:
    found = platform.call([*find_python(environment, platform), platform.stage(_PROBE), *folder])
    last = found.stdout.splitlines()[-1:]  # An environment can print when it starts.
    facts = json.loads(last[0]) if last and not found.returncode else None
    return msgspec.convert(facts, Install) if facts else None
