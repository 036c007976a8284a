"""fairlap's command line, in a process that can neither bind nor reach nor look up any address but loopback."""

import os
import sys
from pathlib import Path

_HOSTS = {
    "socket.bind": lambda arguments: arguments[1],
    "socket.connect": lambda arguments: arguments[1],
    "socket.sendto": lambda arguments: arguments[1],
    "socket.getaddrinfo": lambda arguments: arguments,
    "socket.gethostbyname": lambda arguments: arguments,
}


def guard(event, arguments):
    log = os.environ.get("STRAY_ADDRESSES")
    if log and event in _HOSTS:
        address = _HOSTS[event](arguments)
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1"):
            with Path(log).open("a") as stream:  # Dask would swallow the error.
                print(event, address, file=stream)
            raise OSError(f"{address} is not loopback")


sys.addaudithook(guard)

if __name__ == "__main__":
    from fairlap.cli.main import main

    main()
