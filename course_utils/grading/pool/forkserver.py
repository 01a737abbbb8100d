"""The warm process that all workers and students' processes are forked from.

It starts with a clean environment and never sees a job, so its memory holds nothing secret. Each
child has a lifeline: when the other end closes, for whatever reason, the child's process group is
killed. The server's own lifeline is its standard input.
"""

import gc
import importlib
import inspect
import io
import os
import selectors
import signal
import socket
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from course_utils.grading.marking import checker as worker
from course_utils.grading.sandbox import scratch
from course_utils.grading.sandbox.child import kill_group
from course_utils.grading.sandbox.guest import main as kernel
from course_utils.grading.sandbox.guest.shell import Shell
from course_utils.model import syntax


def main() -> NoReturn:
    inbox, outbox, root, *modules = sys.argv[1:]
    del sys.argv[1:]
    try:
        warm_up(modules)
        _Server(socket.socket(fileno=int(inbox)), socket.socket(fileno=int(outbox))).run()
    finally:
        scratch.remove(Path(root))
    os._exit(0)


def warm_up(modules: list[str]) -> None:
    """Do once what every notebook would do first. JAX is imported only: once run, it can't fork."""
    Shell.create().run_cell("None")
    kernel.run_test("assert 1 == 1", "")
    with warnings.catch_warnings(action="ignore"):
        for module in (pending := list(modules)):
            with suppress(Exception):  # the notebook's own import will say what is wrong
                loaded = importlib.import_module(module)
                if module.startswith("course_utils.lab."):  # these put off their slow imports
                    pending += sorted(
                        set(syntax.imported(inspect.getsource(loaded))) - set(pending)
                    )
    if any(module.split(".")[0] == "torch" for module in modules) and (
        torch := sys.modules.get("torch")
    ):
        weight = torch.zeros(1, requires_grad=True)
        weight.grad = torch.zeros(1)
        optimizer = torch.optim.Adam([weight])
        optimizer.step()
        optimizer.zero_grad()
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.plot([0, 1], label="$x^2$")
        pyplot.legend()
        pyplot.savefig(io.BytesIO(), bbox_inches="tight")
        pyplot.close()
    if sys.platform == "linux":
        from course_utils.grading.sandbox.guest import confine as sandbox

        sandbox.system_call_filter()
        sandbox.adopt_orphans()
    Shell.instance().events.trigger("post_execute")
    gc.collect()
    gc.freeze()  # a child's collector would otherwise copy every page


class _Server:
    def __init__(self, inbox: socket.socket, outbox: socket.socket) -> None:
        self.inbox, self.outbox = inbox, outbox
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
                    self.fork()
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

    def fork(self) -> None:
        role, descriptors, _, _ = socket.recv_fds(self.inbox, 16, 2)
        channel, lifeline = (socket.socket(fileno=descriptor) for descriptor in descriptors)
        if (pid := os.fork()) == 0:
            lifeline.close()
            self.become(role, channel)
        channel.close()
        self.lifelines[pid] = lifeline
        self.selector.register(lifeline, selectors.EVENT_READ, pid)
        with suppress(OSError):
            os.setpgid(pid, pid)
            lifeline.send(pid.to_bytes(4))

    def become(self, role: bytes, channel: socket.socket) -> NoReturn:
        try:
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            for held in (self.inbox, self.woken, self.waker, *self.lifelines.values()):
                held.close()
            if role == b"worker":
                worker.serve(channel, self.outbox)
            else:
                self.outbox.close()
                kernel.serve(channel)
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
                    with lifeline, suppress(OSError):
                        lifeline.send(os.waitstatus_to_exitcode(ended[1]).to_bytes(4, signed=True))
