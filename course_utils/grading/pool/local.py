"""The checkers of one machine, seen from the process that hands out jobs."""

import itertools
import os
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from multiprocessing.connection import Connection

from course_utils.grading.pool.servers import CHECKER, Servers
from course_utils.grading.sandbox.child import Child, Lost
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError, Unreadable
from course_utils.model.jobs import Graded, Job, Policy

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
        from course_utils.grading.marking.not_graded import not_graded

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


def grade_locally(
    assignment: Assignment, policy: Policy, jobs: Iterable[Job], count: int
) -> Iterator[Graded]:
    with ThreadPoolExecutor(count) as threads, closing(Checkers(assignment, policy)) as checkers:
        yield from as_finished(
            lambda job: threads.submit(checkers.grade, job), jobs, lambda: count + 2
        )


def as_finished(
    submit: Callable[[Job], Future[Graded]], jobs: Iterable[Job], window: Callable[[], int]
) -> Iterator[Graded]:
    """Keep only a window of jobs in flight, so that memory does not grow with the class."""
    waiting, running = iter(jobs), set[Future[Graded]]()
    while True:
        running.update(map(submit, itertools.islice(waiting, max(0, window() - len(running)))))
        if not running:
            return
        done, running = wait(running, timeout=5, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in done)
