"""One student's process. Every wait for it answers its system calls and enforces its limits."""

import select
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from course_utils.checks.student import Stopped
from course_utils.grading.sandbox.child import Child, Lost
from course_utils.grading.sandbox.guest.cleanup import kill_group
from course_utils.grading.sandbox.link import Exchange
from course_utils.grading.sandbox.meter import TICK, Meter
from course_utils.grading.sandbox.transcript import Transcript

if TYPE_CHECKING:
    from course_utils.grading.sandbox.supervisor import Supervisor

_EXIT_SECONDS = 5


class StudentProcess:
    def __init__(
        self, child: Child, transcript: Transcript, meter: Meter, supervisor: "Supervisor | None"
    ) -> None:
        self._child, self._supervisor = child, supervisor
        self.transcript, self.meter = transcript, meter
        self.alive, self.lost = True, False  # lost: ended from outside
        self._next_look = 0.0
        self._events = select.poll()
        for descriptor in (child.lifeline.fileno(), *transcript.pipes):
            self._events.register(descriptor, select.POLLIN)
        if supervisor:
            self._events.register(supervisor, select.POLLIN)
        child.channel.setblocking(False)

    def allow(self, seconds: float) -> None:
        """Start a new allowance of time, which the following exchanges share."""
        self.meter.allow(seconds)
        self._next_look = time.monotonic() + TICK

    def exchange(self, request: bytes) -> bytes:
        """Send a request and wait for the reply. Raises `Stopped` on a crash or past a limit."""
        if not self.alive:
            raise Stopped("Your code had stopped.", over_limit=False)
        exchange = Exchange(self._child.channel, request)
        try:
            while not exchange.is_complete:
                self._look_if_it_is_time()
                self._wait(exchange)
        except Stopped:
            self.close()
            raise
        return exchange.reply

    def _look_if_it_is_time(self) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + TICK
            self.meter.enforce_all(waits_for_us=bool(self._events.poll(0)))

    def _wait(self, exchange: Exchange) -> None:
        self._events.register(self._child.channel, exchange.awaited)
        timeout = max(0, self._next_look - time.monotonic())
        for descriptor, event in self._events.poll(timeout * 1000):
            if descriptor == self._child.channel.fileno():
                try:
                    exchange.advance(event)
                except EOFError:
                    self._await_exit()
            elif descriptor == self._child.lifeline.fileno():
                self._died()
            else:
                self._attend(descriptor, event)

    def _attend(self, descriptor: int, event: int) -> None:
        """To output, or to a system call."""
        if descriptor in self.transcript.pipes:
            if not self.transcript.read(descriptor):
                self._events.unregister(descriptor)
        elif self._supervisor and event & select.POLLIN:
            self._supervisor.answer()

    def drain(self) -> None:
        """Take in what the process has written so far."""
        for pipe in self.transcript.pipes if self.alive else ():
            self.transcript.read(pipe)

    def _await_exit(self) -> NoReturn:
        """The link has closed. On its way out, the process may still need our answers."""
        self._events.unregister(self._child.channel)
        deadline = time.monotonic() + _EXIT_SECONDS
        while time.monotonic() < deadline:
            for descriptor, event in self._events.poll(TICK * 1000):
                if descriptor == self._child.lifeline.fileno():
                    self._died()
                self._attend(descriptor, event)
        raise Stopped("Your code closed the link to the grader.", over_limit=False)

    def _died(self) -> NoReturn:
        code: int = -signal.SIGKILL
        with suppress(Lost):
            code = self._child.read_number()
        by_itself = self._supervisor is not None and self._supervisor.signalled_itself
        self.lost = code in (-signal.SIGKILL, -signal.SIGTERM) and not by_itself
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        raise Stopped(f"Your code ended the Python process ({how}).", over_limit=False)

    def close(self) -> None:
        """Kill the process and all that it started, and wait until they are gone."""
        if not self.alive:
            return
        self.meter.cpu_seconds()
        kill_group(self._child.pid)
        with suppress(Lost):
            self._child.read_number()
        self.drain()
        self.alive = False
        self._child.close()
        self.transcript.close()
        if self._supervisor:
            self._supervisor.close()
