"""The course and the gradebook as they are at the time of one request."""

from typing import Any

from nbgrader.api import Gradebook
from traitlets.config import LoggingConfigurable

from course_utils.classroom.course import Course


def course_of(handler: Any) -> Course | None:
    """With the settings that a command would read now. None if this grader is not set up there."""
    if "_course" not in vars(handler):
        config = handler.settings["nbgrader_formgrader"].load_config()
        app = LoggingConfigurable(config=config, log=handler.log)
        is_ours = "enabled" in config.get("Grader", {})
        handler._course = Course(handler.coursedir, app) if is_ours else None
    return handler._course


def gradebook_of(handler: Any) -> Gradebook:
    """Stock keeps one for good, which misses what others save and stays broken after an error."""
    if "_gradebook" not in vars(handler):
        handler._gradebook = Gradebook(handler.db_url, handler.coursedir.course_id)
    return handler._gradebook


def close_gradebook(handler: Any) -> None:
    if gradebook := vars(handler).pop("_gradebook", None):
        gradebook.close()
