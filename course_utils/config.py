"""What nbgrader_config.py calls."""

from traitlets.config import Config

from course_utils.classroom import internals
from course_utils.reports import formgrader


def configure(c: Config) -> None:
    """Put this grader behind nbgrader's own commands."""
    internals.stop_on_config_errors()
    internals.take_over()
    formgrader.protect()
    c.Grader.enabled = True
    c.CourseDirectory.ignore = [".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback", "staff"]
    c.ExportApp.plugin_class = "course_utils.reports.export.CsvExport"
    c.ExchangeFactory.release_feedback = "course_utils.reports.exchange.ReleaseFeedback"
