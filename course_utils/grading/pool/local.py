"""The checkers of one machine, seen from the process that hands out jobs."""

import os
import socket
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection

from course_utils.grading.pool.servers import CHECKER, Servers
from course_utils.grading.sandbox.child import Child, Lost
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError, Unreadable
from course_utils.model.jobs import Graded, Job, Policy
lazy from course_utils.grading.marking.not_graded import not_graded

ATTEMPTS = 5


class _Checker:
    """Our end of one checker process."""

    def __init__(self, servers: Servers) -> None:
        self.servers = servers
        self._child = Child(servers.of_checkers.requests, f"{CHECKER}:serve")
        kernels = [server.requests.fileno() for server in servers.of_kernels.values()]
        socket.send_fds(self._child.channel, [b"s"], kernels)
        self.link = Connection(self._child.channel.detach())

    def close(self) -> None:
        self.link.close()
        self._child.close()


class Checkers:
    """`grade` may be called from several threads: each call gets a checker to itself."""

    def __init__(self, assignment: Assignment, policy: Policy) -> None:
        if not hasattr(os, "fork"):
            raise GradingError("Grading needs Linux: on Windows, use WSL 2 or a virtual machine.")
        self._assignment, self._policy = assignment, policy
        self._lock = threading.Lock()
        self._idle: list[_Checker] = []
        self._closed = False
        self._servers = Servers(assignment, policy)

    def grade(self, job: Job) -> Graded:
        for _ in range(ATTEMPTS):
            with suppress(Lost, EOFError, ConnectionError):
                one = self._take()
                try:
                    one.link.send(job)
                    reply = one.link.recv()
                except (EOFError, OSError) as error:
                    one.close()
                    raise Lost from error
                self._idle.append(one)
                if isinstance(reply, GradingError):
                    raise reply
                return reply
        problem = Unreadable(f"its process was killed {ATTEMPTS} times")
        return not_graded(self._assignment, job, problem)

    def _take(self) -> _Checker:
        with self._lock:
            if self._closed:
                raise GradingError("Grading was stopped.")
            if not self._servers.are_running:
                self._restart_servers()
            while self._idle:
                if (one := self._idle.pop()).servers is self._servers:
                    return one
                one.close()
            servers = self._servers
            try:
                one = _Checker(servers)
            except Lost:
                if not self._closed:
                    self._restart_servers()
                raise
        one.link.send((list(servers.of_kernels), self._assignment, self._policy, servers.root))
        return one

    def _restart_servers(self) -> None:
        self._servers.stop()
        if self._servers.have_failed:
            self._closed = True
            raise GradingError("The grader's fork server failed: see above.")
        self._servers = Servers(self._assignment, self._policy)

    def close(self) -> None:
        self._closed = True
        self._servers.stop()
        for one in self._idle:
            one.close()


class LocalWorkers:
    def __init__(self, assignment: Assignment, policy: Policy, count: int) -> None:
        self._checkers, self._count = Checkers(assignment, policy), count
        self._threads = ThreadPoolExecutor(count)

    def submit(self, job: Job) -> Future[Graded]:
        return self._threads.submit(self._checkers.grade, job)

    def result(self, future: Future[Graded]) -> Graded:
        return future.result()

    def room(self) -> int:
        """How many jobs should be in flight."""
        return self._count + 2

    def close(self) -> None:
        self._checkers.close()
        self._threads.shutdown()
