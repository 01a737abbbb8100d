"""What nbgrader_config.py calls."""

from traitlets import TraitError
from traitlets.config import Config
from traitlets.config.loader import LazyConfigValue

from course_utils import guard
from course_utils.classroom import internals
from course_utils.classroom.course import Grader
from course_utils.classroom.records import recording
from course_utils.classroom.scores.late_policy import LatePolicy
from course_utils.classroom.scores.totals import Totals
from course_utils.classroom.settings import exact_times
from course_utils.classroom.settings.misspellings import find_misspelling
from course_utils.lms import db_commands
from course_utils.model.errors import GradingError
from course_utils.model.times import UnclearTime
from course_utils.reports import export, formgrader

_IGNORED = [".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback", "staff"]
_SETTINGS = [Grader, LatePolicy, Totals]  # our own sections of the config


def configure(c: Config) -> None:
    """Put this grader behind nbgrader's own commands."""
    guard.install()
    internals.take_over()
    db_commands.take_over()
    recording.install(c)
    export.guard_exporters()
    formgrader.install()
    c[guard.SECTION].configured = True
    c.Grader.enabled = True
    set_above = c.CourseDirectory.get("ignore", [])
    if isinstance(set_above, LazyConfigValue):  # as `.append` leaves it
        set_above = set_above.get_value([])
    c.CourseDirectory.ignore = [*_IGNORED, *set_above]
    c.ExportApp.plugin_class = "course_utils.reports.export.CsvExport"
    c.ExchangeFactory.collect = "course_utils.reports.exchange.Collect"
    c.ExchangeFactory.release_feedback = "course_utils.reports.exchange.ReleaseFeedback"


def accept(config: Config) -> str:
    """The guard calls this with all that has been read. Returns what is wrong, if anything."""
    if misspelling := find_misspelling(config, _SETTINGS):
        return misspelling
    try:
        for section in _SETTINGS:
            section(config=config)
        exact_times.take_over(config)
    except (TraitError, GradingError, UnclearTime) as error:
        return f"A setting is wrong: {error}"
    return ""
