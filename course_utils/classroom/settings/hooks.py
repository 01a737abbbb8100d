"""A converter's `pre_convert_hook` and `post_convert_hook`, with nbgrader's arguments."""

import contextlib
from typing import Any

from nbgrader.converters import Autograde, GenerateFeedback

from course_utils.classroom.course import Course, select
from course_utils.model.errors import GradingError


class HookFailed(GradingError):
    """nbgrader would carry on in silence, without whatever the hook was meant to put right."""


def before(course: Course, converter: Any, assignment: str, student: str = ".") -> None:
    _call("pre_convert_hook", course, converter, assignment, student)


def after(course: Course, converter: Any, assignment: str, student: str = ".") -> None:
    _call("post_convert_hook", course, converter, assignment, student)


def _call(option: str, course: Course, converter: Any, assignment: str, student: str) -> None:
    hook = getattr(converter, option)
    if not hook:
        return
    folder = course.folder(_input_step(converter), assignment, student)
    names = sorted(path.stem for path in folder.glob("[!.]*.ipynb"))
    paths = [str(folder / f"{name}.ipynb") for name in select(names, course.directory.notebook_id)]
    try:
        with contextlib.chdir(course.root):
            hook(assignment=assignment, student=student, notebooks=paths)
    except Exception as error:
        course.log.debug("The hook's traceback:", exc_info=True)
        raise HookFailed(
            f"{type(converter).__name__}.{option} failed on {folder}: {error!r}"
        ) from error


def _input_step(converter: Any) -> str:
    if isinstance(converter, Autograde):
        return "submitted"
    return "autograded" if isinstance(converter, GenerateFeedback) else "source"
