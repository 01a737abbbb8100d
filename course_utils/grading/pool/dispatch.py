"""Sending jobs to wherever the course grades: this machine's workers, or a Dask cluster."""

import itertools
from collections.abc import Generator, Iterable

from course_utils.classroom.course import Course
from course_utils.grading.pool.capacity import worker_count
from course_utils.grading.pool.kernels import kernels_of
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError
from course_utils.model.fingerprint import digest, versions
from course_utils.model.jobs import Graded, Job


def grader_digest(course: Course, assignment: Assignment) -> str:
    """Changes when the grader's code, its libraries or its settings could change a mark."""
    _refuse_other_languages(assignment)
    pythons = list(kernels_of(assignment).values())
    policy = course.policy()
    return digest(versions(), pythons, course.settings.seed, policy.readable, policy.environment)


def _refuse_other_languages(assignment: Assignment) -> None:
    for master in assignment.notebooks.values():
        language = master.metadata.get("kernelspec", {}).get("language", "python")
        if language.lower() != "python":
            raise GradingError(
                f"{master.name}.ipynb is in {language}; only Python can be sandboxed."
            )


def grade(
    course: Course, assignment: Assignment, jobs: Iterable[Job], own_code_only: bool = False
) -> Generator[Graded, None, None]:
    """Results in the order in which they finish. With no job, nothing is started."""
    _refuse_other_languages(assignment)
    jobs = iter(jobs)
    if (first := next(jobs, None)) is None:
        return
    jobs, policy = itertools.chain([first], jobs), course.policy(own_code_only)
    if course.settings.scheduler:
        from course_utils.grading.pool.cluster import grade_on_cluster

        yield from grade_on_cluster(assignment, policy, jobs, course.settings.scheduler)
    else:
        from course_utils.grading.pool.local import grade_locally

        count = course.settings.workers or worker_count(assignment.memory_mb)
        yield from grade_locally(assignment, policy, jobs, count)
