"""The host's files on a remote device, kept by their hashes, and the way back for what a runner writes."""

import hashlib
import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from shlex import quote

from fairlap.devices.shell import ANSWER_SECONDS, Process, Shell
from fairlap.errors import InputError, MeasureError
from fairlap.platforms import Bundle
from fairlap.record.files import describe_file

KEPT_DAYS = 14
_SPARE_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 20
_FLUSH_SECONDS = 600  # A memory card takes minutes to write what the system holds for it.


def telling_end(path: Path) -> str:
    """Returns what a copy must keep of a name: ExecuTorch knows a Tekken tokenizer by nothing else."""
    return "-tekken.json" if path.name.endswith("tekken.json") else ""


class Staging:
    """Everything under `folder` is fairlap's. Use it only while the device's lock is held."""

    def __init__(self, shell: Shell, folder: str) -> None:
        self._shell, self._folder = shell, folder
        self._files, self.scratch = f"{folder}/files", f"{folder}/scratch"
        self._staged: dict[Path | Bundle, str] = {}
        self._keys: set[str] = set()
        self._numbers = itertools.count()

    def begin(self) -> None:
        """Clears what a power cut may have left, and what has long been unused."""
        files, scratch = quote(self._files), quote(self.scratch)
        self._staged.clear()
        self._shell.put_back_later(f"rm -rf {scratch}")
        self._make(f"rm -rf {scratch} && (umask 077 && mkdir -p {files} {scratch})")
        self._shell.attempt(f"find {files} -mindepth 1 -maxdepth 1 -mtime +{KEPT_DAYS} -exec rm -rf {{}} +")

    def clean(self) -> None:
        self._staged.clear()
        self._shell.run(f"rm -rf {quote(self._folder)}")

    def stage(self, file: Path | Bundle) -> str:
        if file not in self._staged:
            if isinstance(file, Bundle):
                names = {str(path.relative_to(file.path.parent)): path for path in (file.path, *file.beside)}
            else:  # So that a renamed file isn't sent again.
                names = {f"file{telling_end(file) or file.suffix}": file}
            found = {name: describe_file("", path) for name, path in names.items()}
            key = hashlib.sha256(repr(sorted((n, f.sha256) for n, f in found.items())).encode()).hexdigest()[:32]
            self._keys.add(key)
            folder = f"{self._files}/{key}"
            # Not wc, which on BusyBox reads the whole file, for longer than the shell may stay silent.
            sized = (f"find {quote(f'{folder}/{name}')} -size {each.size}c" for name, each in found.items())
            whole = "".join(f'[ "$({command})" ] && ' for command in sized)
            if self._shell.attempt(f"{whole}touch {quote(folder)}")[0]:
                # The folder takes its name only when all of it has arrived.
                partial, size = f"{self.scratch}/{key}", sum(each.size for each in found.values())
                self._shell.run(f"rm -rf {quote(folder)} {quote(partial)}")
                self._make_room(Path(file), size)
                if size > _CHUNK_BYTES:
                    print(f"Copying {Path(file).name!r} ({size / 1e6:,.0f} MB) to {self._shell.name}", file=sys.stderr)
                for name, path in names.items():
                    self._push(path, f"{partial}/{name}", found[name].size, found[name].sha256)
                self._make(f"mv {quote(partial)} {quote(folder)}")
            self._staged[file] = f"{folder}/{next(iter(names))}"
        return self._staged[file]

    @contextmanager
    def collecting(self, prefix: Path) -> Iterator[str]:
        """Yields a prefix in a new, empty folder, so that an old file is never taken for a result."""
        folder = f"{self.scratch}/written-{next(self._numbers)}"
        self._make(f"mkdir {quote(folder)}")
        yield f"{folder}/file"
        listing = 'for f in file*; do [ -f "$f" ] || continue; echo $(wc -c < "$f") "$f"; cat "$f" || exit; done'
        with closing(Process(self._shell, f"cd {quote(folder)} && {listing} && rm -r {quote(folder)}")) as process:
            try:
                while line := process.receive(ANSWER_SECONDS):
                    size, _, name = os.fsdecode(line).partition(" file")
                    if not size.isdigit() or "/" in name:
                        raise MeasureError(f"{self._shell.name} sent something other than the runner's files.")
                    with Path(f"{prefix}{name}").open("wb") as stream:
                        stream.writelines(process.pipes.receive_bytes(int(size), ANSWER_SECONDS))
            except (EOFError, TimeoutError):
                raise self._shell.lost() from None
            process.output(ANSWER_SECONDS)
            if process.status:
                raise self._failure("the runner's files can't be read", process.pipes.log())

    def _push(self, path: Path, target: str, size: int, sha256: str) -> None:
        file, digest = quote(target), hashlib.sha256()
        # Flushed now, so that it survives a power cut and isn't written out during the measurement.
        script = (
            f"mkdir -p {quote(str(PurePosixPath(target).parent))} && cat > {file} && chmod 500 {file} && "
            f"{{ sync {file} 2>/dev/null || sync; }} && wc -c < {file}"
        )
        with closing(Process(self._shell, script)) as process, path.open("rb") as stream:
            try:
                while (chunk := stream.read(_CHUNK_BYTES)) and process.pipes.send_bytes(chunk, _FLUSH_SECONDS):
                    digest.update(chunk)
            except TimeoutError:
                raise self._shell.lost() from None
            if not chunk and digest.hexdigest() != sha256:
                raise InputError(f"{path} changed while it was being copied. Run the command again.")
            if process.output(_FLUSH_SECONDS).strip() != str(size):
                raise self._failure(f"{path} didn't arrive whole", process.pipes.log())

    def _make_room(self, path: Path, size: int) -> None:
        """Drops the files that this command doesn't use, oldest first, until there is room."""
        if self._free() >= size + _SPARE_BYTES:
            return
        for key in self._shell.run(f"ls -tr {quote(self._files)}").splitlines():
            if key not in self._keys:
                self._shell.run(f"rm -rf {quote(f'{self._files}/{key}')}")
                if self._free() >= size + _SPARE_BYTES:
                    return
        raise MeasureError(
            f"{path} doesn't fit on {self._shell.name}: it needs {(size + _SPARE_BYTES) / 1e6:,.1f} MB in "
            f"{self._shell.without_home(self._folder)}, and the disk has {self._free() / 1e6:,.1f} MB free. "
            "Free some space there."
        )

    def _free(self) -> float:
        words = self._shell.attempt(f"df -Pk {quote(self._files)}")[1].split()
        free = [words[i - 1] for i, word in enumerate(words) if word.endswith("%") and words[i - 1].isdigit()]
        return int(free[0]) * 1024 if free else float("inf")

    def _make(self, script: str) -> None:
        status, said = self._shell.attempt(script)
        if status:
            raise self._failure(f"{self._folder} can't be written", said)

    def _failure(self, problem: str, said: str) -> MeasureError:
        full = "No space left" in said or "quota exceeded" in said
        cause = "the disk is full. Free some space there." if full else said.strip()[-300:] or "it was cut short."
        return MeasureError(self._shell.without_home(f"{problem} on {self._shell.name}: {cause}"))
