"""Sending jobs to wherever the course grades: this machine's workers, or a Dask cluster."""

import functools
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing

from course_utils.classroom.course import Course
from course_utils.grading.pool.capacity import worker_count
from course_utils.grading.pool.kernels import kernels_of
from course_utils.grading.pool.local import LocalWorkers
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError
from course_utils.model.fingerprint import digest, versions
from course_utils.model.jobs import Graded, Job
lazy from course_utils.grading.pool.cluster import Cluster
lazy from course_utils.grading.pool.recall import Recall


def grader_digest(course: Course, assignment: Assignment) -> str:
    """Changes when the grader's code, its libraries or its settings could change a mark."""
    _refuse_other_languages(assignment)
    pythons = [(one.versions, one.variables) for one in kernels_of(assignment).values()]
    policy = course.policy()
    return digest(versions(), pythons, course.settings.seed, policy.readable, policy.environment)


def _refuse_other_languages(assignment: Assignment) -> None:
    for master in assignment.notebooks.values():
        language = master.metadata.get("kernelspec", {}).get("language", "python")
        if language.lower() != "python":
            raise GradingError(
                f"{master.name}.ipynb is in {language}; only Python can be sandboxed."
            )


class Pool(ExitStack):
    """Grades jobs until it is closed. No process is started before a job needs one."""

    def __init__(self, course: Course, assignment: Assignment, own_code_only: bool = False) -> None:
        super().__init__()
        _refuse_other_languages(assignment)
        self._settings, self._assignment = course.settings, assignment
        self._policy = course.policy(own_code_only)

    def grade(self, jobs: Iterable[Job]) -> Iterator[Graded]:
        """Results in the order in which they finish. Few jobs are in flight, to bound memory."""
        running: set[Future[Graded]] = set()
        for job in jobs:
            if job.memories and (graded := self._recall.grade(job)):
                yield graded
                continue
            running.add(self._workers.submit(job))
            while len(running) >= max(1, self._workers.room()):
                yield from self._finished(running)
        while running:
            yield from self._finished(running)

    def _finished(self, running: set[Future[Graded]]) -> Iterator[Graded]:
        done = wait(running, timeout=5, return_when=FIRST_COMPLETED).done
        running -= done
        self._workers.room()  # it raises once a cluster has lost its workers
        yield from map(self._workers.result, done)

    @functools.cached_property
    def _recall(self) -> Recall:
        return Recall(self._assignment, self._policy)

    @functools.cached_property
    def _workers(self) -> Cluster | LocalWorkers:
        if self._settings.scheduler:
            cluster = Cluster(self._assignment, self._policy, self._settings.scheduler)
            return self.enter_context(closing(cluster))
        count = self._settings.workers or worker_count(self._assignment.memory_mb)
        return self.enter_context(closing(LocalWorkers(self._assignment, self._policy, count)))


def grade(
    course: Course, assignment: Assignment, jobs: Iterable[Job], own_code_only: bool = False
) -> Iterator[Graded]:
    with Pool(course, assignment, own_code_only) as pool:
        yield from pool.grade(jobs)
