"""The workers of one machine, seen from the process that hands out jobs."""

import itertools
import os
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import course_utils
from course_utils.grading.marking.checker import not_graded
from course_utils.grading.sandbox import scratch
from course_utils.grading.sandbox.child import Child, Lost
from course_utils.model import syntax
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError, Unreadable
from course_utils.model.jobs import Graded, Job, Policy

ATTEMPTS = 5
_PASSED_ON = ("LD_LIBRARY_PATH", "PYTHONPATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "TZ")
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC")
# The server must import this very copy of the package, but leave its parent off the path.
_START = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import course_utils; del sys.path[0]; "
    "from course_utils.grading.pool.forkserver import main; main()"
)


class Workers:
    """`grade` may be called from several threads: each call gets a worker to itself."""

    def __init__(self, assignment: Assignment, policy: Policy) -> None:
        if not hasattr(os, "fork"):
            raise GradingError("Grading needs Linux: on Windows, use WSL 2 or a virtual machine.")
        self._assignment, self._policy = assignment, policy
        self._lock = threading.Lock()
        self._idle: list[tuple[Child, Connection]] = []
        self._closed = False
        self._start_server()

    def _start_server(self) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="course-")).resolve()
        inbox, self._requests = socket.socketpair(type=socket.SOCK_DGRAM)
        with inbox:
            descriptors = inbox.fileno(), self._requests.fileno()
            package = Path(course_utils.__file__).parent.parent
            arguments = [package, *descriptors, self._root, *_modules_to_preload(self._assignment)]
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                cwd=self._root,
                env=environment(self._root),
                start_new_session=True,  # so that it outlives a killed run long enough to tidy up
            )

    def grade(self, job: Job) -> Graded:
        for _ in range(ATTEMPTS):
            with suppress(Lost, EOFError, ConnectionError):
                child, link = worker = self._take_worker()
                try:
                    link.send(job)
                    reply = link.recv()
                except (EOFError, OSError) as error:
                    link.close()
                    child.close()
                    raise Lost from error
                self._idle.append(worker)
                if isinstance(reply, GradingError):
                    raise reply
                return reply
        return not_graded(
            self._assignment, job, Unreadable(f"its process was killed {ATTEMPTS} times")
        )

    def _take_worker(self) -> tuple[Child, Connection]:
        with self._lock:
            if self._closed:
                raise GradingError("Grading was stopped.")
            if self._idle:
                return self._idle.pop()
            try:
                child = Child(self._requests, b"worker")
            except Lost:
                if self._closed:
                    raise
                self._stop_server()
                if self._server.returncode > 0:
                    raise GradingError("The grader's fork server failed: see above.") from None
                self._start_server()
                raise
        link = Connection(child.channel.detach())
        link.send((self._assignment, self._policy, self._root))
        return child, link

    def _stop_server(self) -> None:
        self._server.communicate()
        self._requests.close()
        scratch.remove(self._root)

    def close(self) -> None:
        self._closed = True
        self._stop_server()
        for child, link in self._idle:
            link.close()
            child.close()


def grade_locally(
    assignment: Assignment, policy: Policy, jobs: Iterable[Job], count: int
) -> Iterator[Graded]:
    with ThreadPoolExecutor(count) as threads:
        workers = Workers(assignment, policy)
        try:
            yield from as_finished(
                lambda job: threads.submit(workers.grade, job), jobs, lambda: count + 2
            )
        finally:
            workers.close()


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


def _modules_to_preload(assignment: Assignment) -> list[str]:
    """What the release imports. A solution's imports would be a clue to it, so they stay out."""
    sources = [
        c.released for nb in assignment.notebooks.values() for c in nb.cells if c.kind == "code"
    ]
    sources += [
        d.decode(errors="replace") for n, d in assignment.files.items() if n.endswith(".py")
    ]
    modules = dict.fromkeys(module for source in sources for module in syntax.imported(source))
    local = {name.split("/")[0].removesuffix(".py") for name in assignment.files}
    wanted = [module for module in modules if module.split(".")[0] not in local]
    return wanted + ["course_utils.checks.suite"] * assignment.has_checks


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "course_utils"


def environment(root: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        **dict.fromkeys(_THREAD_COUNTS, "1"),
        "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
        "HOME": str(root),
        "LANG": "C.UTF-8",
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        "NBGRADER_EXECUTION": "autograde",
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "MPLCONFIGDIR": str(cache_folder() / "matplotlib"),  # its list of fonts is slow to make
        # Reuse the memory of large temporary arrays, where glibc would map it afresh each time.
        "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
        "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
        "CUDA_VISIBLE_DEVICES": "",
        "JAX_PLATFORMS": "cpu",
        "JOBLIB_MULTIPROCESSING": "0",
        "PYTHONBREAKPOINT": "0",
        "PIP_NO_INDEX": "1",  # so that `!pip install` fails at once
    }
