"""Commands and programs on a device that has a POSIX shell at the end of a pipe, as ssh and adb give.

Scripts go in on stdin, so no login shell ever parses one. The end of a pipe and the exit status of ssh or adb prove
nothing: only a line that starts with this connection's mark says how something ended.
"""

import os
import secrets
import shlex
import threading
from collections.abc import Sequence
from contextlib import suppress

from fairlap.devices.process import ProcessChannel
from fairlap.errors import MeasureError
from fairlap.record.files import without_home

ANSWER_SECONDS = 30
LEASE_SECONDS = 30  # A device that hears nothing for one to two of these puts everything back by itself.

# A pulled cable closes no pipe on the device's side, hence the watchdog.
_CONTROL = """{
undo= groups= script= newline='
'
put_back() { for group in $groups; do kill -KILL -$group; done; eval "$undo"; groups= undo=; }
trap 'put_back </dev/null >/dev/null 2>&1; kill -KILL $watchdog 0' EXIT
trap exit TERM
trap '' HUP PIPE USR1
(trap 'heard=1' USR1; while heard=; sleep LEASE; [ "$heard" ]; do :; done; kill -TERM $$) </dev/null >/dev/null 2>&1 &
watchdog=$!
printf '\\nMARK %s %s\\n' $$ $PPID
while IFS= read -r line; do
  case $line in
    MARK) eval "$script" </dev/null 2>&1; printf '\\nMARK %s\\n' $?; script=;;
    MARK-alive) kill -USR1 $watchdog;;
    *) script=$script$line$newline;;
  esac
done
exit
}
"""


class Shell:
    """One shell that lives as long as the connection. It answers quick commands, and cleans up after the host."""

    def __init__(self, name: str, program: Sequence[str], advice: str) -> None:
        """`program` starts `sh` on the device, in a process group of its own. `advice` is for a lost device."""
        self.name, self._program, self._advice = name, program, advice
        self.mark = f"fairlap{secrets.token_hex(8)}".encode()
        self._lost: MeasureError | None = None
        self._groups: set[int] = set()
        self._sending, self._closed = threading.Lock(), threading.Event()
        self._control, self.pid, self.parent = self.open(
            _CONTROL.replace("LEASE", str(LEASE_SECONDS)).replace("MARK", self.mark.decode())
        )
        threading.Thread(target=self._keep_alive, daemon=True).start()
        self.home = self.run('printf %s "$HOME"').rstrip("/")

    def open(self, script: str) -> tuple[ProcessChannel, int, int]:
        """Returns another shell, its process id and its parent's. The script must first print the mark and those."""
        if self._lost:
            raise self._lost
        channel = ProcessChannel(self._program, {})
        try:
            channel.send(os.fsencode(script))
            pid, parent = self._until_mark(channel)[1].split()  # A login may print first.
        except BaseException:
            channel.close()
            raise
        return channel, int(pid), int(parent)

    def attempt(self, script: str) -> tuple[int, str]:
        """Returns the status and the output of a quick script. Its variables last, and it must not `exit`."""
        if self._lost:
            raise self._lost
        with self._sending:
            self._control.send(os.fsencode(script) + b"\n" + self.mark + b"\n")
        try:
            output, status = self._until_mark(self._control)
        except BaseException:
            self.lost()  # After Ctrl-C, this answer would be taken for the next one.
            raise
        return int(status), os.fsdecode(output)

    def run(self, script: str) -> str:
        status, output = self.attempt(script)
        if status:
            raise MeasureError(self.without_home(f"a command failed on {self.name}: {output.strip()[-500:] or script}"))
        return output

    def put_back_later(self, script: str) -> None:
        """Call it before a change. The device runs these, last first, even if the host is killed or cut off."""
        self.run(f'undo={shlex.quote(script)}"$newline$undo"')

    def put_back(self) -> None:
        with suppress(MeasureError):
            self.attempt("put_back")

    def adopt(self, group: int) -> None:
        """The process group ends with the connection."""
        self._groups.add(group)
        self.run(self._listing())

    def end(self, group: int, kill: bool) -> None:
        self._groups.discard(group)
        with suppress(MeasureError):
            self.attempt((f"kill -KILL -{group}; " if kill else "") + self._listing())

    def without_home(self, message: str) -> str:
        """Returns the text without the user's home folder, because a failure's message goes in the record."""
        return without_home(message, self.home)

    def lost(self, opening: ProcessChannel | None = None) -> MeasureError:
        """Returns the error for a lost device, which every later use raises at once.

        A channel that has run a program logs that program's output, and not the cause.
        """
        log = (opening or self._control).log()
        said = "".join(f" ({line.strip()[:200]})" for line in log.strip().splitlines()[-1:])
        self._lost = self._lost or MeasureError(f"the connection to {self.name} was lost{said}. {self._advice}")
        return self._lost

    def close(self) -> None:
        self._closed.set()
        with self._sending:
            self._control.finish(5)
            self._control.close()

    def _listing(self) -> str:
        return f"groups='{' '.join(map(str, self._groups))}'"

    def _until_mark(self, channel: ProcessChannel) -> tuple[bytes, bytes]:
        lines = []
        try:
            while not (line := channel.receive(ANSWER_SECONDS)).startswith(self.mark):
                lines.append(line)
        except (EOFError, TimeoutError):
            raise self.lost(channel) from None
        return b"\n".join(lines), line.removeprefix(self.mark)

    def _keep_alive(self) -> None:
        while not self._closed.wait(LEASE_SECONDS / 6):
            with self._sending:
                if not self._closed.is_set():
                    self._control.send(self.mark + b"-alive\n")


class Process:
    """A script in a shell of its own, with the pipes of a child process."""

    def __init__(self, shell: Shell, script: str) -> None:
        self._shell = shell
        self.status: int | None = None
        # The mark comes from within the braces, so the shell has read all of its script before any input follows.
        say = f"printf '\\n{shell.mark.decode()} %s\\n'"
        body = f'{{ {say} "$$ $PPID"; read -r go && (\n{script}\n); {say} $?; exit; }}\n'
        self.pipes, self._group, self.parent = shell.open(body)
        try:
            shell.adopt(self._group)
            self.pipes.send(b"\n")  # Nothing starts until the device would know to end it.
        except BaseException:
            self.pipes.close()
            raise

    def receive(self, timeout: float) -> bytes | None:
        """Returns a line, or None once the script has ended."""
        if self.status is None:
            try:
                line = self.pipes.receive(timeout)
            except EOFError:
                raise self._shell.lost() from None
            if not line.startswith(self._shell.mark):
                return line
            self.status = int(line.removeprefix(self._shell.mark))
        return None

    def output(self, timeout: float) -> str:
        """Returns all that the script prints, up to its end."""
        self.pipes.end_input()
        try:
            lines = list(iter(lambda: self.receive(timeout), None))
        except TimeoutError:
            raise MeasureError(f"{self._shell.name} didn't finish a command in {timeout:.0f} s.") from None
        self.pipes.finish(5)  # The log comes by another way, and can be later.
        return os.fsdecode(b"\n".join(lines))

    def mappings(self) -> str:
        """Returns the code that the script and all its descendants have mapped, in the lines of /proc/PID/maps."""
        members = f"$(grep -ls ') . [0-9]* {self._group} ' /proc/[0-9]*/stat)"
        return self._shell.attempt(f'for member in {members}; do grep -hs " r-xp " "${{member%stat}}maps"; done')[1]

    def signal(self, name: str) -> None:
        self._shell.attempt(f"kill -{name} -{self._group}")

    def close(self) -> None:
        try:
            self._shell.end(self._group, kill=self.status is None)
        finally:
            self.pipes.close()
