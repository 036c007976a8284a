"""A Linux board or server, through the user's own OpenSSH, its configuration and its host keys."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from fairlap.devices.remote import Remote
from fairlap.devices.shell import Shell
from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.platforms import call_here
from fairlap.protocol import log_ending

CONNECT_SECONDS = 15
SILENT_SECONDS = 5  # Four of these in a row, and the connection counts as lost.
_LOGIN_SECONDS = 120  # Someone may be typing a password.

# Nothing that ssh could take for an option, or that a ProxyCommand's shell could take for code.
_ADDRESS = re.compile(r"(?://)?(?P<user>\w[\w.@+-]*@)?(?P<host>\w[\w.+-]*|\[[\w:.%]+\])(?::(?P<port>\d{1,5}))?", re.A)
# What a user's configuration may hold for logins by hand, and is wrong here.
_PLAIN = ("RemoteCommand=none", "ClearAllForwardings=yes", "PermitLocalCommand=no", "ForwardAgent=no", "ForwardX11=no")
# Runners are paused and ended by their process group. OpenSSH gives each session one, but not through a wrapper.
_SHELL = "exec sh -c 'kill -0 -$$ 2>/dev/null || exec setsid sh; exec sh'"
_PLACES = r"""printf '%s\n' "$(uname -s)" "${FAIRLAP_LOCK:-/tmp/fairlap.lock}" \
"${FAIRLAP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fairlap}/remote" "$PWD" """

_REFUSALS: list[tuple[str, type[FairlapError], str]] = [
    ("Could not resolve hostname", InputError, "has a name that isn't known. Check it, or add it to ~/.ssh/config"),
    ("IDENTIFICATION HAS CHANGED", InputError, "has another host key than before. Find out why before you trust it"),
    ("Host key verification failed", InputError, "has a host key that isn't known yet. Log in once with `{ssh}`"),
    ("Permission denied|Too many authentication", InputError, "refused the login. Make `{ssh}` work first"),
    ("Connection refused", MeasureError, "refused the connection. Check that its ssh server runs, and the port"),
    ("timed out|No route|unreachable|is down", MeasureError, "doesn't answer. Check its power and its network"),
    ("", MeasureError, "can't be reached. Make `{ssh}` work first"),
]


@contextmanager
def connect(address: str) -> Iterator[Remote]:
    """Yields the device at `address`, and closes the connection afterwards."""
    name, parts = f"ssh:{address}", _ADDRESS.fullmatch(address)
    if not parts:
        raise InputError(f"--device {name} names no host. Write ssh:HOST, ssh:USER@HOST or ssh:USER@HOST:PORT.")
    if not shutil.which("ssh"):
        raise InputError(f"--device {name} needs OpenSSH, and there is no ssh on PATH. Install openssh-client.")
    port = ["-p", parts["port"]] if parts["port"] else []
    host = (parts["user"] or "") + parts["host"].strip("[]")
    # Not under TMPDIR: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="fairlap-", dir="/tmp") as folder:
        timing = f"ConnectTimeout={CONNECT_SECONDS}", f"ServerAliveInterval={SILENT_SECONDS}", "ServerAliveCountMax=3"
        ssh = ["ssh", "-T", "-S", f"{folder}/socket", *port, *(f"-o{option}" for option in (*_PLAIN, *timing))]
        try:
            _log_in(ssh, host, name, " ".join(["ssh", *port, host]))
            session = [*ssh, "-oControlMaster=no", "-oBatchMode=yes", "-oLogLevel=ERROR", "--", host, _SHELL]
            with closing(Shell(name, session, "Check its power and its network.")) as shell:
                system, lock, cache, home = shell.run(_PLACES).splitlines()
                if system != "Linux":
                    raise InputError(f"{name} runs {system}, and ssh is for Linux. Install fairlap there and run it.")
                yield Remote(shell, "computer", cache if cache.startswith("/") else f"{home}/{cache}", lock)
        finally:
            with suppress(subprocess.TimeoutExpired):
                subprocess.run([*ssh, "-O", "exit", "--", host], capture_output=True, timeout=10, check=False)


def configured_names(address: str) -> list[str]:
    """Returns the hosts and users that the user's configuration gives for an address. It connects to nothing."""
    if not (parts := _ADDRESS.fullmatch(address)) or not shutil.which("ssh"):
        return []
    host = (parts["user"] or "") + parts["host"].strip("[]")
    settings = call_here(["ssh", "-G", "--", host]).stdout
    values = re.findall(r"^(?:hostname|user|hostkeyalias|proxyjump) (.+)", settings, re.M)
    return [name for value in values for name in re.split("[@,]", value)]


def _log_in(ssh: list[str], host: str, name: str, by_hand: str) -> None:
    """Leaves a connection for all sessions to share. If fairlap is killed, it closes soon after the last of them."""
    command = [*ssh, "-oControlMaster=yes", "-oControlPersist=10", "--", host, "exit"]
    with tempfile.TemporaryFile() as log:  # Not a pipe, which the connection would hold open.
        try:
            login = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=_LOGIN_SECONDS)
        except subprocess.TimeoutExpired:
            raise MeasureError(f"{name} didn't finish the login in {_LOGIN_SECONDS} s. Try `{by_hand}`.") from None
        if login.returncode:
            log.seek(0)
            said = log.read().decode(errors="replace")
            error, cause = next((error, cause) for pattern, error, cause in _REFUSALS if re.search(pattern, said))
            raise error(f"{name} {cause.format(ssh=by_hand)}.{log_ending(said, 3)}")
