"""Grading on a Dask cluster. Each Dask worker keeps checkers of its own."""

import pickle
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress

from course_utils.grading.pool.capacity import worker_count
from course_utils.grading.pool.local import Checkers, as_finished
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError
from course_utils.model.fingerprint import versions
from course_utils.model.jobs import Graded, Job, Policy

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 300  # a batch queue can be slow
_IDLE_SECONDS = 30


def grade_on_cluster(
    assignment: Assignment, policy: Policy, jobs: Iterable[Job], address: str
) -> Iterator[Graded]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise GradingError("c.Grader.scheduler needs this package's `dask` extra.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise GradingError(f"The Dask scheduler at {address} cannot be reached: {error}") from None
    run, last_worker = uuid.uuid4().hex, time.monotonic()

    def threads() -> int:
        nonlocal last_worker
        if count := sum(client.nthreads().values()):
            last_worker = time.monotonic()
        elif time.monotonic() - last_worker > WORKER_WAIT_SECONDS:
            raise GradingError(f"{address} has had no worker for {WORKER_WAIT_SECONDS} seconds.")
        return count

    try:
        for worker, theirs in client.run(versions).items():
            _require_same_versions(versions(), theirs, worker)
        # As a task and not scattered data, so that the scheduler can make it again.
        shared = client.submit(bytes, pickle.dumps((assignment, policy, versions())), pure=False)
        executor = client.get_executor(pure=False)
        yield from as_finished(
            lambda job: executor.submit(_grade, run, shared, pickle.dumps(job)),
            jobs,
            lambda: 2 * threads() + 1,
        )
    except ImportError as error:
        raise GradingError(f"The cluster needs this very package installed: {error}") from None
    except (CancelledError, KilledWorker, OSError) as error:
        raise GradingError(f"The cluster at {address} failed: {error!r}. Run again.") from None
    finally:
        with suppress(Exception):
            client.run(_end, run, on_error="ignore")
        client.close()


def _require_same_versions(ours: dict[str, str], theirs: dict[str, str], worker: str) -> None:
    if other := [f"{n} {theirs.get(n)} for {v}" for n, v in ours.items() if theirs.get(n) != v]:
        raise GradingError(
            f"The Dask worker {worker} has other package versions, so its marks could differ: "
            + ", ".join(other)
        )


class _Run:
    """One grading run's checkers, in one Dask worker."""

    def __init__(self, shared: bytes) -> None:
        assignment, policy, clients_versions = pickle.loads(shared)
        _require_same_versions(clients_versions, versions(), "that joined later")
        self.checkers = Checkers(assignment, policy)
        self.room = threading.Semaphore(worker_count(assignment.memory_mb))
        self.busy, self.used = 0, time.monotonic()


_runs: dict[str, _Run] = {}
_lock = threading.RLock()


def _grade(run: str, shared: bytes, job: bytes) -> Graded:
    with _lock:
        if run not in _runs:
            _runs[run] = _Run(shared)
            threading.Thread(target=_end_when_idle, args=[run], daemon=True).start()
        here = _runs[run]
        here.busy += 1
    try:
        with here.room:
            return here.checkers.grade(pickle.loads(job))
    finally:
        with _lock:
            here.busy, here.used = here.busy - 1, time.monotonic()


def _end(run: str) -> None:
    with _lock:
        if ended := _runs.pop(run, None):
            ended.checkers.close()


def _end_when_idle(run: str) -> None:
    """A client that was killed cannot say that it has finished."""
    while here := _runs.get(run):
        time.sleep(1)
        with _lock:
            if not here.busy and time.monotonic() - here.used > _IDLE_SECONDS:
                _end(run)
