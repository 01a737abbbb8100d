"""A copy of the gradebook for other people's exporters, in which every score is the standing's."""

from collections.abc import Iterable
from typing import Any

from nbgrader import api
from sqlalchemy import select

from course_utils.classroom.records.database import tables
from course_utils.classroom.scores.standing import Standing
from course_utils.classroom.scores.standings import Records

_submissions, _submitted = tables["submitted_assignment"], tables["submitted_notebook"]


def why_withheld(standing: Standing) -> str:
    """Why a sheet with no column for the status must not show a score; empty if it may."""
    if standing.excused:
        return "it is excused"
    if standing.status == "awaiting marking":
        if any(cell.by_hand and cell.to_mark for cell in standing.cells):
            return "a TA's mark is up for review"
        if not standing.raw_score:
            return "it is awaiting marking"
    return standing.problem


def settle(
    copy: api.Gradebook, records: Records, chosen: Iterable[tuple[str, Standing]]
) -> list[tuple[str, Standing]]:
    """Fill the empty `copy` with the chosen work. Returns what had to be left out."""
    db = copy.db
    for table in api.Base.metadata.sorted_tables:
        db.execute(table.delete())
        for rows in records.db.execute(table.select()).mappings().partitions(10_000):
            db.execute(table.insert(), list(map(dict, rows)))
    assignments, students, left_out = set(), set(), []
    for name, standing in chosen:
        assignments.add(name)
        students.add(standing.student)
        row = records.term.submissions(name).get(standing.student)
        if why_withheld(standing):
            left_out.append((name, standing))
        elif row and standing.submitted:
            _bring_up_to_date(db, row.id, standing, records.term.due_dates[name])
        elif row:
            db.execute(_submissions.delete().filter_by(id=row.id))
    students -= {standing.student for _, standing in left_out}
    _keep_only(db, assignments, students)
    db.commit()
    return left_out


def _bring_up_to_date(db: Any, submission: str, standing: Standing, due: Any) -> None:
    extension = (standing.deadline - due or None) if standing.deadline else None
    times = {"timestamp": standing.timestamp, "extension": extension}
    db.execute(_submissions.update().filter_by(id=submission).values(**times))
    for notebook in standing.notebooks.values():
        row = _submitted.update().filter_by(id=notebook.id)
        db.execute(row.values(late_submission_penalty=notebook.penalty))


def _keep_only(db: Any, assignments: set[str], students: set[str]) -> None:
    db.execute(tables["assignment"].delete().where(tables["assignment"].c.name.not_in(assignments)))
    db.execute(tables["student"].delete().where(tables["student"].c.id.not_in(students)))
    for table in api.Base.metadata.sorted_tables:  # parents come before their children
        for link in table.foreign_keys:
            if link.column.table.name != "course":
                db.execute(table.delete().where(link.parent.not_in(select(link.column))))
