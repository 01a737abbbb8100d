"""Asking the fork server for a process."""

import socket
from contextlib import suppress


class Lost(Exception):
    """A process was ended from outside, so the job must be tried again."""


class Child:
    """A forked checker or student's process. It lives no longer than this object's owner."""

    def __init__(self, server: socket.socket, runs: str) -> None:
        """`runs` is `module:function`. The function is given the other end of `channel`."""
        self.channel, far_channel = socket.socketpair()
        self.lifeline, far_lifeline = socket.socketpair()
        with far_channel, far_lifeline:
            _ask(server, runs, far_channel, far_lifeline)
        self.pid = self.read_number()

    def read_number(self) -> int:
        """The server sends the process's id and, once it has ended, its exit code."""
        with suppress(ConnectionError):
            if data := self.lifeline.recv(4, socket.MSG_WAITALL):
                return int.from_bytes(data, signed=True)
        raise Lost

    def close(self) -> None:
        self.channel.close()
        self.lifeline.close()


def open_memory(server: socket.socket, pid: int) -> int:
    """A descriptor for the memory of one of the server's descendants."""
    near, far = socket.socketpair()
    with near:
        with far:
            _ask(server, str(pid), far)
        descriptors = socket.recv_fds(near, 16, 1)[1]
    if not descriptors:
        raise ProcessLookupError(f"the memory of process {pid} cannot be opened")
    return descriptors[0]


def _ask(server: socket.socket, request: str, *sockets: socket.socket) -> None:
    try:
        socket.send_fds(server, [request.encode()], [end.fileno() for end in sockets])
    except OSError as error:
        raise Lost from error
