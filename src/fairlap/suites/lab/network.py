"""Addresses and certificates. A Dask cluster runs whatever it is sent, so it leaves loopback only with mutual TLS."""

import ipaddress
import logging
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dask
from distributed import Security

from fairlap.errors import InputError, MeasureError

CONNECT_SECONDS = 10
_HTTP = "127.0.0.1:0"  # Dask always opens an HTTP port, which TLS doesn't guard. It stays here, and serves nothing.
_PEMS = ("ca.pem", "cert.pem", "key.pem")
_ADDRESS = re.compile(r"(?:(?P<scheme>tcp|tls)://)?(?P<host>[\w.-]+|\[[0-9a-f:]+\])(?::(?P<port>\d{1,5}))?/?", re.A)
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.worker-ttl": "60s",  # A host that loses power closes no connection.
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s",
    "distributed.admin.low-level-log-length": 10,  # The scheduler would keep the last 1,000 tasks of each device.
    # These would wake up all the time, beside a measurement of this host.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


@dataclass(frozen=True)
class Endpoint:
    """A scheduler's address, with the way to speak to it."""

    protocol: str
    host: str
    port: int
    security: Security

    def __str__(self) -> str:
        return f"{self.protocol}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def server_options(self) -> dict[str, object]:
        """Returns the options that the scheduler and each of its workers must be started with."""
        return {"protocol": self.protocol, "security": self.security, "dashboard": False, "dashboard_address": _HTTP}

    def unreachable(self) -> MeasureError:
        """Returns the error for a scheduler that doesn't answer."""
        advice = "one authority signed its certificate and this one" if self.protocol == "tls" else "it needs no --tls"
        return MeasureError(
            f"The scheduler at {self} doesn't answer, or refused the connection. "
            f"Check that `fairlap scheduler` runs there, and that {advice}."
        )


def endpoint(address: str, tls: str | os.PathLike[str] | None) -> Endpoint:
    """Returns the endpoint at an address. Without `tls`, it refuses any address but loopback."""
    parts = _ADDRESS.fullmatch(address.strip().lower())
    if not parts or int(parts["port"] or 0) > 65535:
        raise InputError(f"{address} is not a scheduler's address. Write HOST:PORT, such as 127.0.0.1:8786.")
    host = "127.0.0.1" if parts["host"] == "localhost" else parts["host"].strip("[]")
    protocol = "tcp" if tls is None else "tls"
    if tls is None and (parts["scheme"] == "tls" or not is_loopback(host)):
        raise InputError(
            f"{address} needs mutual TLS: a lab runs whatever it is sent, so without it only 127.0.0.1 is allowed. "
            f"Give --tls a folder with {', '.join(_PEMS)}."
        )
    if parts["scheme"] not in (None, protocol):
        raise InputError(f"{address} is not encrypted, and --tls was given. Write tls:// or leave the prefix out.")
    if re.fullmatch(r"[0.:]+", host):
        raise InputError(f"{address} stands for every interface. Give the one address that the lab's hosts reach.")
    security = Security(require_encryption=False) if tls is None else _security(Path(tls))
    return Endpoint(protocol, host, int(parts["port"] or 8786), security)


def is_loopback(host: str) -> bool:
    """Returns whether the host is a loopback address, written in numbers."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:  # A name can come to mean anything.
        return False


def _security(folder: Path) -> Security:
    if missing := [name for name in _PEMS if not (folder / name).is_file()]:
        raise InputError(f"--tls {folder} has no {missing[0]}. Give a folder with {', '.join(_PEMS)}.")
    authority, certificate, key = (str(folder / name) for name in _PEMS)
    try:
        ssl.create_default_context(cafile=authority).load_cert_chain(certificate, key, password="")
    except ssl.SSLError as error:
        raise InputError(
            f"--tls {folder} can't be used ({error.reason or error}). "
            "Give PEM files, with a key that has no password and belongs to the certificate."
        ) from None
    own = {
        f"tls_{role}_{kind}": path
        for role in ("client", "scheduler", "worker")
        for kind, path in (("cert", certificate), ("key", key))
    }
    return Security(require_encryption=True, tls_ca_file=authority, **own)


@contextmanager
def dask_settings(level: int) -> Iterator[None]:
    """Sets Dask up for a lab until the block ends. `level` is the least that Dask may log."""
    before = {log: log.level for log in map(logging.getLogger, ("distributed", "distributed.client"))}
    for log in before:
        log.setLevel(level)
    try:
        with dask.config.set(_SETTINGS):
            yield
    finally:
        for log, old in before.items():
            log.setLevel(old)
