"""A board: a real sshd on loopback, with throwaway keys and its own configuration on both sides."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
from devices.moments import until

SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Board:
    """Its home folder has a name that a shell would expand. `bin` holds an ssh that reads only `config`."""

    def __init__(self, folder: Path):
        self.folder, self.port, self.bin = folder, free_port(), folder / "bin"
        self.home = folder / "it's $HOME; a board"
        self.cache, self.lock = self.home / ".cache/fairlap/remote", folder / "lock"
        self.config, self.profile, self.log = folder / "ssh_config", folder / "profile", folder / "log"
        self.home.mkdir()
        self.bin.mkdir()
        self.profile.touch()
        for key in ("host", "user", "stranger"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"board {(folder / 'host.pub').read_text()}")
        self.configure()
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {self.config} "$@"\n')
        (self.bin / "ssh").chmod(0o755)
        (folder / "login").write_text(
            f"export HOME={shlex.quote(str(self.home))} FAIRLAP_LOCK={self.lock} ON_BOARD={folder}\n"
            f'cd; . {self.profile}\neval "$SSH_ORIGINAL_COMMAND"\n'
        )
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": folder / "host",
            "AuthorizedKeysFile": folder / "user.pub",
            "AuthenticationMethods": "publickey",
            "ForceCommand": f"exec sh {folder}/login",
            "SetEnv": f"HOME={folder}",  # So that the login shell reads none of the user's files.
            "PidFile": "none",
            **dict.fromkeys(("StrictModes", "PermitUserRC", "AllowTcpForwarding"), "no"),
        }
        (folder / "sshd_config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        if os.geteuid() == 0:  # The service makes this folder when it starts.
            Path("/run/sshd").mkdir(exist_ok=True)
        self.server = subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", self.log])
        assert until(lambda: self.log.exists() and "listening" in self.log.read_text()), self.log.read_text()

    def configure(self, **changes):
        """Whatever the host's name, it leads to loopback."""
        settings = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "User": getpass.getuser(),
            "IdentityFile": self.folder / "user",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "HostKeyAlias": "board",
            "UserKnownHostsFile": self.folder / "known_hosts",
            "GlobalKnownHostsFile": "/dev/null",
            "BatchMode": "yes",
            "KexAlgorithms": "curve25519-sha256",  # The default takes most of a login's time.
        }
        self.config.write_text("".join(f"{name} {value}\n" for name, value in (settings | changes).items()))

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def processes(self):
        """All that was started through a login and still lives."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("ON_BOARD") == str(self.folder):
                    found.append(process)
        return found

    def stop(self):
        for process in [*self.processes(), *psutil.Process(self.server.pid).children()]:
            with suppress(psutil.Error):
                process.kill()
        self.server.terminate()
        self.server.wait()
