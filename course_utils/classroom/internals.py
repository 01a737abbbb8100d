"""All that this package relies on inside nbgrader 0.9.6, beyond its documented interface.

Its converters have no hooks for discovery, skipping or clean-up, so `take_over` replaces their
`start`. A course whose configuration does not ask for this grader still gets the stock behaviour.
"""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbgrader.api
from nbgrader import dbutil
from nbgrader.apps.baseapp import NbGrader
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException
from sqlalchemy.exc import OperationalError
from traitlets.utils.importstring import import_item
lazy from alembic.script import ScriptDirectory

from course_utils.checks.cells import SOURCE_VARIABLE
from course_utils.classroom.course import Course
from course_utils.classroom.settings.options import refuse_unsupported
from course_utils.model.errors import GradingError

TESTED_VERSION = "0.9.6"
_COMMANDS = {
    Autograde: "course_utils.grading.autograde.autograde",
    GenerateAssignment: "course_utils.authoring.release.generate_assignment",
    GenerateFeedback: "course_utils.reports.feedback.generate_feedback",
}


@functools.cache
def take_over() -> None:
    if nbgrader.__version__ != TESTED_VERSION:
        raise GradingError(f"nbgrader {TESTED_VERSION} is needed, not {nbgrader.__version__}")
    for converter, command in _COMMANDS.items():
        converter.start = _start(converter.start, command)
    # Stock runs an `alembic` from the PATH, which is slow and absent outside an activated venv.
    nbgrader.api.get_alembic_version = _schema_version


def _start(stock: Callable[[Any], None], command: str) -> Callable[[Any], None]:
    @functools.wraps(stock)
    def start(converter: Any) -> None:
        if "enabled" not in converter.config.get("Grader", {}):
            return stock(converter)
        course = Course(converter.coursedir, converter)
        if not course.settings.enabled and not isinstance(converter, GenerateAssignment):
            os.environ[SOURCE_VARIABLE] = str(
                course.folder("source", course.directory.assignment_id)
            )
            return stock(converter)
        try:
            refuse_unsupported(converter)
            with course.locked():
                return import_item(command)(course, converter)
        except (GradingError, OSError, OperationalError) as error:
            converter.log.error("%s", explain_failure(error))
            raise NbGraderException(str(error)) from error
        except KeyboardInterrupt:
            converter.log.error("Interrupted. Run the command again to carry on from here.")
            raise SystemExit(130) from None

    return start


def explain_failure(error: Exception) -> str:
    if isinstance(error, GradingError):
        return str(error)
    cause = f"The gradebook: {error.orig}" if isinstance(error, OperationalError) else error
    return f"{cause}. Nothing is lost: put this right and run the command again."


def _schema_version() -> str:
    return str(ScriptDirectory(dbutil.ALEMBIC_DIR).get_current_head())


def open_course(root: Path | None = None) -> Course:
    """The course that nbgrader's own commands would find from this folder."""
    with contextlib.chdir(root or "."):
        app = NbGrader(raise_config_file_errors=True, log_level="ERROR")
        app.initialize([])
        if "enabled" not in app.config.get("Grader", {}):
            raise GradingError(
                f"{Path.cwd()} has no nbgrader_config.py of this grader. "
                "Go to your course's folder, or make one with `course init`."
            )
        return Course(app.coursedir, app)


class _Reader(NbGrader):
    def init_logging(self, *args: Any, **kwargs: Any) -> None:
        """nbgrader would create the course's log file."""


def open_any_course(root: Path | None = None) -> Course:
    """The course as its config files describe it, whether or not they ask for this grader."""
    app = _Reader(raise_config_file_errors=True, log_level="ERROR")
    app.initialize([f"--course-dir={root}"] if root else [])
    return Course(app.coursedir, app)
