"""How nbgrader's settings say that an assignment's notebooks are to be run."""

import math
import re
from dataclasses import dataclass
from typing import Any

from nbgrader.converters import Autograde
from nbgrader.preprocessors import Execute, IgnorePattern
from traitlets import Float

from course_utils.classroom.course import Course
from course_utils.classroom.source.preprocessing import step_classes
from course_utils.model.errors import GradingError


class ExecuteSettings(Execute):
    """Takes `Execute`'s settings in all their spellings, but can tell that no timeout is set."""

    timeout = Float(math.nan, allow_none=True).tag(config=True)


@dataclass
class Execution:
    enabled: bool
    kernel: str  # empty: the one that the notebook names
    skip_tag: str
    cell_seconds: float | None  # None: the course sets no timeout
    ignored_stderr: str  # a regular expression, or empty
    students_may_edit: dict[str, list[str]]  # by assignment


def execution_settings(course: Course) -> Execution:
    converter = Autograde(coursedir=course.directory, parent=course.app)
    execute = ExecuteSettings(parent=converter)
    listed = any(
        issubclass(kind, Execute) for kind in step_classes(converter.autograde_preprocessors)
    )
    return Execution(
        enabled=listed and execute.enabled,
        kernel=execute.kernel_name,
        skip_tag=execute.skip_cells_with_tag,
        cell_seconds=_seconds(execute.timeout),
        ignored_stderr=_ignored_stderr(converter),
        students_may_edit=converter.exclude_overwriting,
    )


def _ignored_stderr(converter: Any) -> str:
    step = IgnorePattern(parent=converter)
    if not step.enabled or IgnorePattern not in step_classes(converter.autograde_preprocessors):
        return ""
    try:
        return re.compile(step.pattern).pattern
    except re.error as error:
        raise GradingError(f"IgnorePattern.pattern is no regular expression: {error}.") from error


def _seconds(timeout: float | None) -> float | None:
    if timeout is None or timeout <= 0:
        return math.inf
    return None if math.isnan(timeout) else timeout
