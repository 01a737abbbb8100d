"""Requests to a student's process and its replies, on a socket that never blocks the checker."""

import select
import socket
from contextlib import suppress

from course_utils.checks.student import Stopped
from course_utils.checks.values import MAX_BYTES

_HEADER = 4  # the length of what follows, as multiprocessing's Connection frames it


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(_HEADER) + message


class Exchange:
    """One request and its reply, moved a little at a time."""

    def __init__(self, channel: socket.socket, request: bytes) -> None:
        self._channel = channel
        self._unsent, self._received = memoryview(framed(request)), bytearray()

    @property
    def awaited(self) -> int:
        """The event to poll for."""
        return select.POLLOUT if self._unsent else select.POLLIN

    @property
    def is_complete(self) -> bool:
        return len(self._received) >= _HEADER + int.from_bytes(self._received[:_HEADER])

    @property
    def reply(self) -> bytes:
        return bytes(self._received[_HEADER:])

    def advance(self, event: int) -> None:
        """Raises EOFError once the other end has closed."""
        with suppress(BlockingIOError, ConnectionError):
            if self._unsent and not event & select.POLLHUP:
                self._unsent = self._unsent[self._channel.send(self._unsent) :]
            elif data := self._channel.recv(2**20):
                self._received += data
            else:
                raise EOFError
        if int.from_bytes(self._received[:_HEADER]) > MAX_BYTES:
            raise Stopped("Your code disturbed the link to the grader.", over_limit=False)
