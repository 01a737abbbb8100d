"""The warm process that checkers and students' processes are forked from.

It starts with a clean environment and never sees a job, so its memory holds nothing secret. Each
child has a lifeline: when the other end closes, for whatever reason, the child's process group is
killed. The server's own lifeline is its standard input.
"""

import os
import pkgutil
import selectors
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from course_utils.grading.sandbox.guest.cleanup import kill_group, remove_folder
from course_utils.grading.sandbox.guest.warm_up import warm_up


def main() -> NoReturn:
    inbox, root, *modules = sys.argv[1:]
    sys.argv[:] = ["ipykernel_launcher.py"]
    try:
        warm_up(modules)
        _Server(socket.socket(fileno=int(inbox))).run()
    finally:
        remove_folder(Path(root))
    os._exit(0)


class _Server:
    def __init__(self, inbox: socket.socket) -> None:
        self.inbox = inbox
        self.lifelines: dict[int, socket.socket] = {}
        self.woken, self.waker = socket.socketpair()
        self.waker.setblocking(False)
        self.selector = selectors.PollSelector()
        for source in (sys.stdin, inbox, self.woken):
            self.selector.register(source, selectors.EVENT_READ)

    def run(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        signal.set_wakeup_fd(self.waker.fileno(), warn_on_full_buffer=False)
        try:
            while (key := self.selector.select()[0][0]).fileobj is not sys.stdin:
                if key.fileobj is self.inbox:
                    self.answer()
                elif key.fileobj is self.woken:
                    self.woken.recv(4096)
                    self.reap()
                else:
                    self.selector.unregister(key.fileobj)
                    kill_group(key.data)
        finally:
            for pid in self.lifelines:
                kill_group(pid)
            with suppress(ChildProcessError):
                while True:
                    os.wait()

    def answer(self) -> None:
        """A request names a function for a new child to run, or a process by its number."""
        request, descriptors, _, _ = socket.recv_fds(self.inbox, 256, 2)
        sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors]
        if request.isdigit():
            _lend_memory(int(request), *sockets)
        else:
            self.fork(request.decode(), *sockets)

    def fork(self, function: str, channel: socket.socket, lifeline: socket.socket) -> None:
        if (pid := os.fork()) == 0:
            lifeline.close()
            self.become(function, channel)
        channel.close()
        self.lifelines[pid] = lifeline
        self.selector.register(lifeline, selectors.EVENT_READ, pid)
        with suppress(OSError):
            os.setpgid(pid, pid)
            lifeline.send(pid.to_bytes(4, "big"))

    def become(self, function: str, channel: socket.socket) -> NoReturn:
        try:
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            for held in (self.inbox, self.woken, self.waker, *self.lifelines.values()):
                held.close()
            pkgutil.resolve_name(function)(channel)
        except (EOFError, ConnectionError):
            pass
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if lifeline := self.lifelines.pop(ended[0], None):
                    kill_group(ended[0])
                    with suppress(KeyError):
                        self.selector.unregister(lifeline)
                    code = os.waitstatus_to_exitcode(ended[1])
                    with lifeline, suppress(OSError):
                        lifeline.send(code.to_bytes(4, "big", signed=True))


def _lend_memory(pid: int, reply: socket.socket) -> None:
    """Ubuntu lets only a process's ancestors open its memory, and a checker is not one."""
    with reply, suppress(OSError), open(f"/proc/{pid}/mem", "r+b", 0) as memory:
        socket.send_fds(reply, [b"memory"], [memory.fileno()])
