"""Watching over one student's process: every wait for it also enforces its limits."""

import errno
import os
import pickle
import select
import signal
import socket
import time
from contextlib import suppress
from typing import Any, NoReturn

import psutil

from course_utils.checks.student import Stopped
from course_utils.checks.values import MAX_BYTES
from course_utils.grading.sandbox import scratch
from course_utils.grading.sandbox.child import Child, Lost, kill_group
from course_utils.model.errors import GradingError
from course_utils.model.jobs import Setup

MAX_PROCESSES = 64
MAX_THREADS = 256  # in each process
_TICK = 0.1
_CLONE_THREAD, _CLONE_NAMESPACES = 0x10000, 0x7E020080
NO_SANDBOX = (
    "Student code cannot be sandboxed here ({}). Grade on Linux 5.13 or later with Landlock "
    "enabled or, to run students' code with your own rights, set "
    "c.Grader.allow_unsandboxed = True in nbgrader_config.py."
)


class StudentProcess:
    def __init__(self, server: socket.socket, setup: Setup) -> None:
        self._setup, self._child = setup, Child(server, b"student")
        self.alive, self.lost = True, False  # lost: ended from outside
        self._listener: Any = None
        self._signalled_itself = False
        self._has_children = setup.readable is None  # without a sandbox we are not told
        self._cpu = self._asleep = self._allowed = self._next_look = 0.0
        self._start = (0.0, 0.0)
        self._events = select.poll()
        try:
            self._child.channel.sendall(_framed(pickle.dumps(setup)))
            greeting, descriptors, _, _ = socket.recv_fds(self._child.channel, 4096, 1)
            self._leader = psutil.Process(self._child.pid)
            self._warm_memory = self._leader.memory_info().rss
        except (ConnectionError, psutil.Error) as error:
            raise Lost from error
        if greeting != b"ready":
            raise GradingError(NO_SANDBOX.format(greeting.decode())) if greeting else Lost
        for descriptor in descriptors:
            from seccompy.notify import Listener

            self._listener = Listener(descriptor)
            self._events.register(descriptor, select.POLLIN)
        self._events.register(self._child.lifeline, select.POLLIN)
        self._child.channel.setblocking(False)

    def allow(self, seconds: float) -> None:
        """Start a new allowance of time, which the following exchanges share."""
        self._allowed, self._start = seconds, (self.cpu_seconds(), self._asleep)
        self._next_look = time.monotonic() + _TICK

    def spent(self) -> float:
        return max(self.cpu_seconds() - self._start[0], self._asleep - self._start[1])

    def cpu_seconds(self) -> float:
        total = 0.0
        for member in self._members() if self.alive else ():
            with suppress(psutil.Error):
                total += sum(member.cpu_times()[:4])
        self._cpu = max(self._cpu, total)
        return self._cpu

    def exchange(self, request: bytes) -> bytes:
        """Send a request and wait for the reply. Raises `Stopped` on a crash or past a limit."""
        if not self.alive:
            raise Stopped("Your code had stopped.", False)
        channel, unsent, reply = self._child.channel, memoryview(_framed(request)), bytearray()
        while len(reply) < 4 or len(reply) < 4 + int.from_bytes(reply[:4]):
            self._events.register(channel, select.POLLOUT if unsent else select.POLLIN)
            for descriptor, event in self._events.poll(
                max(0, self._next_look - time.monotonic()) * 1000
            ):
                if descriptor == channel.fileno():
                    with suppress(BlockingIOError, ConnectionError):
                        if unsent and not event & select.POLLHUP:
                            unsent = unsent[channel.send(unsent) :]
                        elif data := channel.recv(2**20):
                            reply += data
                        else:
                            self._died()
                elif descriptor == self._child.lifeline.fileno():
                    self._died()
                elif event & select.POLLIN:
                    self._decide_on_system_call()
            if int.from_bytes(reply[:4]) > MAX_BYTES:
                self._stop("Your code disturbed the link to the grader.", over_limit=False)
            if time.monotonic() >= self._next_look and len(reply) < 4 + int.from_bytes(reply[:4]):
                self._patrol()
        return bytes(reply[4:])

    def _patrol(self) -> None:
        self._next_look, members = time.monotonic() + _TICK, self._members()
        # Waiting for a busy machine, or for us, is free. Sleeping is not.
        if not any(map(_is_awake, members)) and not self._events.poll(0):
            self._asleep += _TICK
        with suppress(psutil.Error):
            if len(members) > 1 and self._listener:  # pages shared since a fork count once
                memory = sum(member.memory_full_info().pss for member in members)
            else:
                memory = self._leader.memory_info().rss
            if memory - self._warm_memory > self._setup.memory_bytes:
                self._stop(
                    f"Your code used more than {self._setup.memory_bytes >> 20:,} MB of memory."
                )
        self.enforce_disk_limit()
        if self.spent() > self._allowed:
            self._stop(f"Your code ran past this cell's limit of {self._allowed:.3g} seconds.")

    def enforce_disk_limit(self) -> None:
        room = self._setup.file_bytes - 1
        for member in self._members() if self._listener else ():
            with suppress(OSError):  # deleted files take up room while they are open
                opened = [link.stat() for link in os.scandir(f"/proc/{member.pid}/fd")]
                room -= sum(status.st_size for status in opened if status.st_nlink == 0)
        if scratch.is_full(self._setup.scratch, room):
            self._stop(
                f"Your code wrote more than {scratch.MAX_MB} MB or {scratch.MAX_ENTRIES:,} files."
            )

    def _members(self) -> list[psutil.Process]:
        if not self._has_children:
            return [self._leader]
        members = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getpgid(pid) == self._child.pid:
                    members.append(psutil.Process(pid))
        return members

    def _decide_on_system_call(self) -> None:
        """The sandbox refers new processes, new threads and signals to us."""
        from seccompy.notify import RespFlag

        from course_utils.grading.sandbox.guest.confine import CLONE_CALLS, SIGNAL_CALLS

        with suppress(OSError):  # the caller may be gone already
            call = self._listener.recv()
            flags = call.args[0] if call.nr in CLONE_CALLS else 0
            refusal = errno.EPERM if flags & _CLONE_NAMESPACES else 0
            if call.nr in SIGNAL_CALLS:
                target = int.from_bytes(call.args[0].to_bytes(8)[4:], signed=True)
                ours = {0, -self._child.pid, *(member.pid for member in self._members())}
                refusal = 0 if target in ours else errno.EPERM
                self._signalled_itself |= target in (0, -self._child.pid, self._child.pid)
            elif flags & _CLONE_THREAD:
                if len(os.listdir(f"/proc/{call.pid}/task")) >= MAX_THREADS:
                    self._stop(f"Your code started more than {MAX_THREADS} threads.")
            else:
                self._has_children = True
                if len(self._members()) >= MAX_PROCESSES:
                    self._stop(f"Your code started more than {MAX_PROCESSES} processes.")
            verdict = RespFlag.NONE if refusal else RespFlag.CONTINUE
            self._listener.respond(call.id, error=refusal, flags=verdict)

    def _died(self) -> NoReturn:
        if not select.select([self._child.lifeline], [], [], 5)[0]:
            self._stop("Your code closed the link to the grader.", over_limit=False)
        code: int = -signal.SIGKILL
        with suppress(Lost):
            code = self._child.read_number()
        self.lost = code in (-signal.SIGKILL, -signal.SIGTERM) and not self._signalled_itself
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        self._stop(f"Your code ended the Python process ({how}).", over_limit=False)

    def _stop(self, reason: str, over_limit: bool = True) -> NoReturn:
        self.close()
        raise Stopped(reason, over_limit)

    def close(self) -> None:
        """Kill the process and all that it started, and wait until they are gone."""
        if not self.alive:
            return
        self.cpu_seconds()
        self.alive = False
        kill_group(self._child.pid)
        with suppress(Lost):
            self._child.read_number()
        self._child.close()
        if self._listener:
            self._listener.close()


def _is_awake(process: psutil.Process) -> bool:
    """Is any of its threads running, or ready to? On Linux a thread's id works as a pid."""
    with suppress(psutil.Error):
        threads = [psutil.Process(t.id) for t in process.threads()] if psutil.LINUX else [process]
        return any(thread.status() in ("running", "disk-sleep") for thread in threads)
    return True


def _framed(message: bytes) -> bytes:
    """As multiprocessing's Connection, on the other side, frames it."""
    return len(message).to_bytes(4) + message
