"""Asking the fork server for a process."""

import os
import signal
import socket
from contextlib import suppress


class Lost(Exception):
    """A process was ended from outside, so the job must be tried again."""


class Child:
    """A forked worker or student's process. It lives no longer than this object's owner."""

    def __init__(self, server: socket.socket, role: bytes) -> None:
        self.channel, far_channel = socket.socketpair()
        self.lifeline, far_lifeline = socket.socketpair()
        with far_channel, far_lifeline:
            try:
                socket.send_fds(server, [role], [far_channel.fileno(), far_lifeline.fileno()])
            except OSError as error:
                raise Lost from error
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


def kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
