"""A socket on loopback that turns away the machine's other users."""

import os
import socket
import sys
from pathlib import Path

from tonewright.errors import TonewrightError

LOOPBACK = "127.0.0.1"
_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ROOT = 0


class Listener(socket.socket):
    def __init__(self, port: int) -> None:
        """Port 0 picks a free one. Browsers may connect at once, and wait for the server."""
        super().__init__(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        try:
            # On Windows this option would let another program share the port.
            if os.name == "posix":
                self.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.bind((LOOPBACK, port))
            self.listen()
        except OSError as error:
            self.close()
            raise TonewrightError(
                f"cannot listen on port {port}: {error.strerror}; choose another with --port"
            ) from error
        self.port: int = self.getsockname()[1]
        self.address = f"http://{LOOPBACK}:{self.port}"

    def accept(self) -> tuple[socket.socket, tuple[str, int]]:
        connection, peer = super().accept()
        # Only Linux says who is calling. Root can read the files anyway, and forwards for WSL.
        if sys.platform == "linux" and _caller(peer, self.port) not in (None, _ROOT, os.geteuid()):
            connection.close()
            raise ConnectionAbortedError
        return connection, peer


def _caller(peer: tuple[str, int], port: int) -> int | None:
    """The user who owns the other end of a connection, or None if the kernel does not list it."""
    ends = [_table_spelling(*peer), _table_spelling(LOOPBACK, port)]
    for table in filter(Path.exists, _SOCKET_TABLES):
        with table.open() as rows:
            for row in map(str.split, rows):
                # An IPv6 socket's row ends with the IPv4 address that it stands for.
                if all(map(str.endswith, row[1:3], ends)):
                    return int(row[7])
    return None


def _table_spelling(host: str, port: int) -> str:
    return f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
