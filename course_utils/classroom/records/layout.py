"""One assignment's notebooks and cells in the gradebook, and the rows that submissions need."""

import json
from dataclasses import dataclass, field
from typing import Any

from nbgrader import api
from sqlalchemy import select

from course_utils.classroom.records.database import tables
from course_utils.model.assignment import Assignment, Master
from course_utils.model.errors import GradingError

_cells, _grades, _comments = tables["base_cell"], tables["grade"], tables["comment"]
_submissions, _submitted = tables["submitted_assignment"], tables["submitted_notebook"]
_CELL_CLASSES = (api.SourceCell, api.SolutionCell, api.GradeCell, api.TaskCell)


class UnknownAssignment(GradingError):
    pass


@dataclass
class NotebookLayout:
    id: str
    points: dict[str, float] = field(default_factory=dict)  # by the cell's name
    graded: dict[str, str] = field(default_factory=dict)  # the ids of those cells, by name
    commented: dict[str, str] = field(default_factory=dict)  # and of those that take a comment


@dataclass
class Layout:
    id: str
    notebooks: dict[str, NotebookLayout]

    @property
    def points(self) -> float:
        return float(sum(sum(notebook.points.values()) for notebook in self.notebooks.values()))


def read_layout(db: Any, assignment: str) -> Layout:
    assignment_id = db.scalar(select(tables["assignment"].c.id).filter_by(name=assignment))
    if assignment_id is None:
        raise UnknownAssignment(f"The gradebook has no assignment {assignment}.")
    query = tables["notebook"].select().filter_by(assignment_id=assignment_id).order_by("name")
    notebooks = {row.name: _read_notebook(db, row.id) for row in db.execute(query).all()}
    return Layout(assignment_id, notebooks)


def _read_notebook(db: Any, notebook_id: str) -> NotebookLayout:
    notebook = NotebookLayout(notebook_id)
    for kind in ("grade_cells", "task_cells", "solution_cells"):
        query = select(_cells.c.name, tables[kind]).join_from(_cells, tables[kind])
        for cell in db.execute(query.where(_cells.c.notebook_id == notebook_id)):
            if kind != "solution_cells":
                notebook.graded[cell.name], notebook.points[cell.name] = cell.id, cell.max_score
            if kind != "grade_cells":
                notebook.commented[cell.name] = cell.id
    return notebook


def define(gradebook: api.Gradebook, assignment: Assignment) -> Layout:
    """Bring the gradebook's notebooks and cells into line with the source. Does not commit."""
    db = gradebook.db
    try:
        row = gradebook.find_assignment(assignment.name)
    except api.MissingEntry:
        row = gradebook.add_assignment(assignment.name)
    notebooks = {notebook.name: notebook for notebook in row.notebooks}
    for name, master in assignment.notebooks.items():
        notebook = notebooks.pop(name, None) or api.Notebook(name=name, assignment=row)
        notebook.kernelspec = json.dumps(master.metadata.get("kernelspec", {}))
        db.add(notebook)
        db.flush()
        _set_cells(db, notebook, _cells_of(master))
    for dropped in notebooks.values():
        _set_cells(db, dropped, {})
        db.execute(_submitted.delete().filter_by(notebook_id=dropped.id))
        db.delete(dropped)
    db.flush()
    layout = read_layout(db, assignment.name)
    add_missing_rows(db, layout)
    return layout


def _cells_of(master: Master) -> dict[tuple[type, str], dict[str, Any]]:
    """The fields of each row that nbgrader keeps of a notebook's cells, by class and name."""
    rows: dict[tuple[type, str], dict[str, Any]] = {}
    for cell in master.cells:
        if cell.name:
            rows[api.SourceCell, cell.name] = {
                "cell_type": cell.kind,
                "locked": cell.role != "answer",
                "source": cell.source,
                "checksum": cell.metadata["nbgrader"].get("checksum"),
            }
        if cell.role == "answer":
            rows[api.SolutionCell, cell.name] = {}
        if cell.points is not None:
            kind = api.TaskCell if cell.role == "task" else api.GradeCell
            rows[kind, cell.name] = {"max_score": cell.points, "cell_type": cell.kind}
    return rows


def _set_cells(db: Any, notebook: Any, wanted: dict[tuple[type, str], dict[str, Any]]) -> None:
    present = {}
    for kind in _CELL_CLASSES:
        for cell in db.query(kind).filter_by(notebook_id=notebook.id):
            present[kind, cell.name] = cell
    for key in present.keys() - wanted.keys():
        _remove_cell(db, notebook, present[key])
    for (kind, name), fields in wanted.items():
        cell = present.get((kind, name))
        if cell is None:
            db.add(kind(name=name, notebook_id=notebook.id, **fields))
            continue
        if "max_score" in fields and cell.max_score != fields["max_score"]:
            _put_up_for_review(db, cell)
        for column, value in fields.items():
            setattr(cell, column, value)


def _put_up_for_review(db: Any, cell: Any) -> None:
    """A mark that was given out of other points no longer says what its TA meant."""
    marked = api.Grade.manual_score.is_not(None)
    for grade in db.query(api.Grade).filter(api.Grade.cell_id == cell.id, marked):
        grade.needs_manual_grade = True


def _remove_cell(db: Any, notebook: Any, cell: Any) -> None:
    by_hand = {
        _grades: _grades.c.manual_score.is_not(None) | (_grades.c.extra_credit != 0),
        _comments: _comments.c.manual_comment != "",
    }
    for table, condition in by_hand.items():
        if db.execute(table.select().where(table.c.cell_id == cell.id, condition)).first():
            raise GradingError(
                f"{notebook.name}.ipynb no longer has the cell {cell.name}, for which TAs have "
                "entered marks or comments. Put it back, or clear those in the formgrader."
            )
        db.execute(table.delete().where(table.c.cell_id == cell.id))
    db.delete(cell)


def add_missing_rows(db: Any, layout: Layout) -> None:
    """Give the submissions their rows for notebooks and cells that are new."""
    submissions = db.scalars(select(_submissions.c.id).filter_by(assignment_id=layout.id)).all()
    for notebook in layout.notebooks.values():
        query = select(_submitted.c.assignment_id, _submitted.c.id)
        present = dict(db.execute(query.filter_by(notebook_id=notebook.id)).all())
        for table, cells in ((_grades, notebook.graded), (_comments, notebook.commented)):
            for cell in cells.values():
                if not db.scalar(select(table.c.id).filter_by(cell_id=cell).limit(1)):
                    rows = [{"notebook_id": owner, "cell_id": cell} for owner in present.values()]
                    _insert(db, table, rows)
        for submission in submissions:
            if submission not in present:
                _add_notebook(db, notebook, submission)


def add_submission(db: Any, layout: Layout, student: str) -> str:
    """Add it with an empty row for each notebook, mark and comment. Returns its id."""
    submission = api.new_uuid()
    _insert(
        db, _submissions, [{"id": submission, "assignment_id": layout.id, "student_id": student}]
    )
    for notebook in layout.notebooks.values():
        _add_notebook(db, notebook, submission)
    return submission


def _add_notebook(db: Any, notebook: NotebookLayout, submission: str) -> None:
    owner = api.new_uuid()
    _insert(
        db, _submitted, [{"id": owner, "assignment_id": submission, "notebook_id": notebook.id}]
    )
    for table, cells in ((_grades, notebook.graded), (_comments, notebook.commented)):
        _insert(db, table, [{"notebook_id": owner, "cell_id": cell} for cell in cells.values()])


def _insert(db: Any, table: Any, rows: list[dict[str, Any]]) -> None:
    if rows:
        db.execute(table.insert(), rows)
