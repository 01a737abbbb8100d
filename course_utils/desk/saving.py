"""Marks, rubrics and flags on their way into the gradebook and its history.

A save says what its TA saw. If that is no longer what is stored, nothing is overwritten.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import msgspec
from nbgrader import api

from course_utils.classroom.records import recording
from course_utils.classroom.records.database import save_number
from course_utils.classroom.records.gradebook import open_gradebook
from course_utils.classroom.records.history import Values
from course_utils.classroom.records.layout import read_layout
from course_utils.classroom.records.rubrics import Rubric, StoredUse, rubric_key
from course_utils.classroom.records.safekeeping import catch_up
from course_utils.desk.answers import Answer, answer_of, answers_to
from course_utils.desk.pile import Pile
from course_utils.desk.requests import MAX_COMMENT, Change, Flag, Given, Refused, Save, SaveRubric
from course_utils.desk.sheets import label
from course_utils.model.errors import GradingError


def save_marks(pile: Pile, request: Save) -> dict[str, Any]:
    """Saves each change that meets no conflict, and returns the conflicts."""
    question = pile.find_question(request.notebook, request.cell)
    conflicts = []
    with _writing(pile) as writer, ExitStack() as stack:
        pile.reread([change.student for change in request.changes])
        rubric = pile.rubric(question) if question else Rubric()
        where = request.notebook, request.cell
        answers = [answer_of(pile, change.student, *where) for change in request.changes]
        # A regrade decides which marks need review before it replaces the stale work.
        is_stale = any(answer.notebook.stale for answer in answers)
        if is_stale and not stack.enter_context(pile.course.held_if_free()):
            raise GradingError("This work is being graded again. The mark is saved after that.")
        for change, answer in zip(request.changes, answers, strict=True):
            if why := _conflict(change, answer, rubric):
                conflicts.append(_describe(pile, why, answer, request.names))
                continue
            _check(change, answer, request.reason, is_question=bool(question))
            writer.enter(answer, change.now, rubric, request.who)
            if change.now.use:
                writer.also[rubric_key(pile.assignment, *where)] = rubric
        writer.commit(request.who, request.reason)
    return {"conflicts": conflicts}


def _conflict(change: Change, answer: Answer, rubric: Rubric) -> str:
    if change.subject != answer.subject:
        return "answer"
    stored, now = answer.given, change.now
    # A server that was killed in mid-save leaves the mark, or the mark without its items.
    half_saved = Given(None, _score(now, rubric, answer), now.comment, now.review)
    if stored not in (change.was, now, half_saved):
        return "mark"
    known = {item.id for item in rubric.items} | set(change.was.use.items if change.was.use else ())
    return "rubric" if now.use and not known.issuperset(now.use.items) else ""


def _describe(pile: Pile, why: str, answer: Answer, names: bool) -> dict[str, Any]:
    who = ""
    for entry in pile.course.history.entries() if why == "mark" else ():
        if entry.key._replace(kind=answer.key.kind) == answer.key:
            who = entry.who
    return {
        "why": why,
        "student": answer.alias,
        "label": label(answer.alias, answer.standing, names),
        "given": answer.given,
        "score": answer.cell.manual,
        "who": who,
    }


def _score(given: Given, rubric: Rubric, answer: Answer) -> float | None:
    return given.use.score(rubric, answer.cell.points) if given.use else given.score


def _check(change: Change, answer: Answer, reason: str, is_question: bool) -> None:
    now, points = change.now, answer.cell.points
    if now.use and (now.score is not None or not is_question):
        raise Refused("This mark cannot be given by a rubric.")
    is_override = now.score != change.was.score and not now.use
    if is_override and not reason.strip():
        raise Refused("An override needs a reason.")
    if len(now.comment) > MAX_COMMENT and now.comment != change.was.comment:
        raise Refused(f"A comment may have at most {MAX_COMMENT:,} characters.")
    # An undo may put back a mark that was given when the cell had more points.
    if now.score is not None and not now.review and not 0 <= now.score <= points:
        raise Refused(f"The mark must be between 0 and {points:g}.")


def save_rubric(pile: Pile, request: SaveRubric) -> dict[str, Any]:
    """Every mark that was given by this rubric is worked out again."""
    question, rubric, moved = pile.question(request), request.now, 0
    if len({item.id for item in rubric.items}) < len(rubric.items):
        raise Refused("Two items of the rubric have the same id.")
    if not all(item.text.strip() for item in rubric.items):
        raise Refused("Every item needs some text.")
    with _writing(pile) as writer:
        if pile.rubric(question) not in (request.was, rubric):
            return {"conflict": pile.rubric(question)}
        pile.read_all()
        for answer in answers_to(pile, question.notebook, question.cell).values():
            if answer.stored and _score(answer.given, rubric, answer) != answer.cell.manual:
                writer.enter(answer, answer.given, rubric, answer.stored.who)
                moved += 1
        writer.also[rubric_key(pile.assignment, question.notebook, question.cell)] = rubric
        writer.commit(request.who, "the rubric was changed")
    return {"moved": moved}


def save_flag(pile: Pile, request: Flag) -> dict[str, Any]:
    with _writing(pile) as writer:
        pile.reread([request.student])
        notebook = pile.standing(request.student).notebooks.get(request.notebook)
        if notebook is None:
            raise Refused(f"This student has no graded notebook {request.notebook}.")
        writer.db.get(api.SubmittedNotebook, notebook.id).flagged = request.flagged
        writer.commit(request.who, request.reason)
    return {"conflicts": []}


class _Writer:
    def __init__(self, gradebook: api.Gradebook, assignment: str) -> None:
        self._gradebook, self.db = gradebook, gradebook.db
        self._layout = read_layout(self.db, assignment)
        self.also: Values = {}  # what the history alone keeps

    def enter(self, answer: Answer, given: Given, rubric: Rubric, who: str) -> None:
        layout, cell = self._layout.notebooks[answer.key.notebook], answer.key.cell
        score = _score(given, rubric, answer)
        grade = self._row(api.Grade, answer, layout.graded[cell])
        grade.manual_score = score
        grade.needs_manual_grade = grade.auto_score is None if score is None else given.review
        if given.comment != answer.given.comment:
            if cell not in layout.commented:
                raise Refused(f"nbgrader keeps no comment for {cell}.")
            comment = self._row(api.Comment, answer, layout.commented[cell])
            comment.manual_comment = given.comment or None
        self.also[answer.key] = given.use and StoredUse(given.use, score or 0.0, who)

    def _row(self, table: Any, answer: Answer, cell_id: str) -> Any:
        with self.db.no_autoflush:
            rows = self.db.query(table).filter_by(notebook_id=answer.notebook.id, cell_id=cell_id)
            return rows.one()

    def commit(self, who: str, reason: str) -> None:
        also = {key: msgspec.to_builtins(value) for key, value in self.also.items()}
        recording.save(self._gradebook, also, who, reason.strip())


@contextmanager
def _writing(pile: Pile) -> Iterator[_Writer]:
    """No other program can save between what is read here and what is written."""
    course = pile.course
    with open_gradebook(course) as gradebook:
        connection = gradebook.db.connection()
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        with course.history.locked():  # always after the gradebook's lock, as in recording.py
            if (save_number(connection) or 0) > course.history.save_number():
                catch_up(course.directory.db_url, course.directory)
            yield _Writer(gradebook, pile.assignment)
