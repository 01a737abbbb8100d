"""Answering the system calls that the sandbox refers to the checker."""

import errno
import os
import socket
import struct
import time
from contextlib import suppress

from seccompy.notify import Listener, Notification, RespFlag

from course_utils.checks.student import Stopped
from course_utils.grading.sandbox.caller import Caller, Elsewhere, View
from course_utils.grading.sandbox.child import open_memory
from course_utils.grading.sandbox.file_calls import FileCalls
from course_utils.grading.sandbox.guest.system_calls import NAMES
from course_utils.grading.sandbox.meter import Meter

MAX_PROCESSES = 64
MAX_THREADS = 256  # in each process
_FLAGS, _SA_RESTART = struct.Struct("L"), 0x10000000  # of a sigaction, after its handler
_CLONE_THREAD, _CLONE_NAMESPACES = 0x10000, 0x7E020080


class Supervisor:
    def __init__(
        self, descriptor: int, server: socket.socket, leader: int, view: View, meter: Meter
    ) -> None:
        self._listener, self._server = Listener(descriptor), server
        self._leader, self._view, self._meter = leader, view, meter
        self._files = FileCalls()
        self._memories: dict[int, int] = {}  # descriptors, by thread
        self.signalled_itself = False

    def fileno(self) -> int:
        return self._listener.fileno()

    def answer(self) -> None:
        """Answer one call. Raises `Stopped` if it would start too many processes or threads."""
        started = time.thread_time()
        with suppress(OSError):  # the caller may be gone already
            call = self._listener.recv()
            try:
                value = self._decide(call)
            except OSError as error:
                self._listener.respond(call.id, error=error.errno or errno.EPERM)
            else:
                flags = RespFlag.CONTINUE if value is None else RespFlag.NONE
                self._listener.respond(call.id, val=value or 0, flags=flags)
        self._meter.helped += time.thread_time() - started

    def _decide(self, call: Notification) -> int | None:
        """The call's result, or None to let the kernel make it, under Landlock."""
        name = NAMES[call.nr]
        if name in ("kill", "tgkill"):
            self._check_signal(int.from_bytes(call.args[0].to_bytes(8)[4:], signed=True))
        elif name in ("clone", "fork", "vfork"):
            self._forget_memories()
            self._check_new_task(call.pid, call.args[0] if name == "clone" else 0)
        elif name in ("execve", "execveat"):
            self._forget_memories()
        elif name == "rt_sigaction":
            self._restart_after_sigchld(call)
        else:
            caller = Caller(self._listener, call, self._memory_of(call), self._view)
            with suppress(Elsewhere), caller:
                return self._files.make(name, caller, call.args)
        return None

    def _restart_after_sigchld(self, call: Notification) -> None:
        """A signal would make a call that waits for us fail, and a shell never retries a fork."""
        if action := call.args[1]:
            caller = Caller(self._listener, call, self._memory_of(call), self._view)
            (flags,) = _FLAGS.unpack(caller.read(action + 8, _FLAGS.size).ljust(_FLAGS.size))
            caller.write(action + 8, _FLAGS.pack(flags | _SA_RESTART))

    def _check_signal(self, target: int) -> None:
        self.signalled_itself |= target in (0, -self._leader, self._leader)
        ours = {0, -self._leader, *(member.pid for member in self._meter.members())}
        if target not in ours:
            raise PermissionError(errno.EPERM, "not one of the student's processes")

    def _check_new_task(self, parent: int, flags: int) -> None:
        if flags & _CLONE_NAMESPACES:
            raise PermissionError(errno.EPERM, "a namespace")
        if flags & _CLONE_THREAD:
            if len(os.listdir(f"/proc/{parent}/task")) >= MAX_THREADS:
                raise Stopped(f"Your code started more than {MAX_THREADS} threads.", True)
            return
        self._meter.has_children = True
        if len(self._meter.members()) >= MAX_PROCESSES:
            raise Stopped(f"Your code started more than {MAX_PROCESSES} processes.", True)

    def _memory_of(self, call: Notification) -> int:
        if call.pid not in self._memories:
            if len(self._memories) >= MAX_PROCESSES:  # each takes one of our descriptors
                self._forget_memories()
            memory = open_memory(self._server, call.pid)
            if not self._listener.valid(call.id):  # its number may be another process's by now
                os.close(memory)
                raise ProcessLookupError
            self._memories[call.pid] = memory
        return self._memories[call.pid]

    def _forget_memories(self) -> None:
        while self._memories:
            os.close(self._memories.popitem()[1])

    def close(self) -> None:
        self._forget_memories()
        self._files.close()
        self._listener.close()
