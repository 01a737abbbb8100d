"""`nbgrader export`: with any exporter, current scores, and no 0 for work that has no score."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbgrader.apps.baseapp import NbGrader
from nbgrader.apps.exportapp import ExportApp
from nbgrader.plugins import CsvExportPlugin, ExportPlugin
from sqlalchemy.exc import OperationalError

from course_utils.classroom.course import Course, refuse_unknown
from course_utils.classroom.internals import explain_failure
from course_utils.classroom.records.recording import unrecorded_gradebook
from course_utils.classroom.scores.standing import CellStanding, Standing
from course_utils.classroom.scores.standings import Records, whole_term
from course_utils.model.errors import GradingError
from course_utils.reports.settled_gradebook import settle, why_withheld
from course_utils.reports.tables import write_csv
from course_utils.terminal import printable

STOCK_COLUMNS = [
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score"),
]
COLUMNS = [*STOCK_COLUMNS, "status", "points_wrong", "points_blank", "points_over_limit", "problem"]
_LOSSES = {
    "wrong": "points_wrong",
    "partial": "points_wrong",
    "blank": "points_blank",
    "limit": "points_over_limit",
}


@functools.cache
def guard_exporters() -> None:
    """Stock's command would create a gradebook, and hand it to the exporter as it is."""
    stock = ExportApp.start

    @functools.wraps(stock)
    def start(app: ExportApp) -> None:
        if "enabled" not in app.config.get("Grader", {}):
            return stock(app)
        NbGrader.start(app)
        app.init_plugin()
        try:
            return _export(Course(app.coursedir, app), app.plugin_inst)
        except (GradingError, OSError, OperationalError) as error:
            return app.fail("%s", printable(explain_failure(error)))

    ExportApp.start = start


def _export(course: Course, plugin: ExportPlugin) -> None:
    if type(plugin) is CsvExportPlugin:
        _write_csv(course, plugin, STOCK_COLUMNS)
    elif type(plugin) is CsvExport:
        _write_csv(course, plugin, COLUMNS)
    else:
        _run_other_exporter(course, plugin)


class CsvExport(ExportPlugin):
    """Stock's columns, and then each score's status and where its points were lost."""

    def export(self, gradebook: Any) -> None:
        _write_csv(Course(self.parent.coursedir, self.parent), self, COLUMNS)


def _chosen(records: Records, plugin: ExportPlugin) -> Iterator[tuple[str, Standing]]:
    """Each assignment's standings, within `--assignment` and `--student`."""
    due_dates, assignments = records.term.due_dates, list(map(str, plugin.assignment))
    refuse_unknown("The gradebook", assignments, due_dates, "assignment")
    for name in due_dates:
        if name in assignments or not assignments:
            for standing in records.standings(name, set(map(str, plugin.student)) or None):
                yield name, standing


def _write_csv(course: Course, plugin: ExportPlugin, columns: list[str]) -> None:
    rows, warnings = [], []
    with whole_term(course) as records:
        for name, standing in _chosen(records, plugin):
            withheld = standing.problem
            if "status" not in columns or standing.excused:
                withheld = why_withheld(standing)
            row = _row(standing, bool(withheld))
            row |= {"assignment": name, "duedate": records.term.due_dates[name]}
            rows.append([row.get(column) for column in columns])
            if withheld and not standing.excused:
                warnings.append(f"{standing.student} has no score for {name}: {withheld}.")
    write_csv(plugin.to or "grades.csv", columns, rows)
    course.log.info("Exported %d rows to %s", len(rows), plugin.to or "grades.csv")
    for warning in warnings:
        course.log.warning("%s", printable(warning))


def _row(standing: Standing, withheld: bool) -> dict[str, Any]:
    row: dict[str, Any] = {
        "timestamp": standing.timestamp,
        "student_id": standing.student,
        "last_name": standing.last_name,
        "first_name": standing.first_name,
        "email": standing.email,
        "max_score": standing.max_score,
        "status": standing.status,
        "problem": standing.problem,
    }
    if withheld:
        return row
    numbers = {
        "raw_score": standing.raw_score,
        "late_submission_penalty": standing.penalty,
        "score": standing.score or 0,
    }
    if standing.submitted:
        numbers |= dict.fromkeys(_LOSSES.values(), 0)
    for cell in standing.cells:
        if column := _column_of_loss(cell):
            numbers[column] += max(cell.points - (cell.score or 0), 0)
    return row | {column: float(round(number, 6)) for column, number in numbers.items()}


def _column_of_loss(cell: CellStanding) -> str | None:
    if cell.mark and cell.mark.status in _LOSSES:
        return _LOSSES[cell.mark.status]
    return "points_wrong" if cell.by_hand else None


def _run_other_exporter(course: Course, plugin: ExportPlugin) -> None:
    """It cannot be told that a score is missing, so it does not get to see that student."""
    with (
        tempfile.TemporaryDirectory() as folder,
        unrecorded_gradebook(Path(folder, "gradebook.db"), course.directory.course_id) as copy,
    ):
        with whole_term(course) as records:
            left_out = settle(copy, records, _chosen(records, plugin))
        plugin.export(copy)
    for name, standing in left_out:
        text = f"{standing.student} is left out, for {name}: {why_withheld(standing)}."
        course.log.warning("%s", printable(text))
    if not all(standing.excused for _, standing in left_out):
        raise GradingError(
            "The export lacks the students above, as this exporter would give them a wrong score. "
            "Settle their work, or export the other assignments with --assignment."
        )
