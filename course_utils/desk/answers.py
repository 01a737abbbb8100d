"""One cell of one student's work: what has been entered for it, and whether it waits for a TA."""

from dataclasses import dataclass
from typing import Literal

from course_utils.classroom.records.history import Key, Values
from course_utils.classroom.records.rubrics import StoredUse, stored_use, use_key
from course_utils.classroom.scores.standing import CellStanding, NotebookStanding, Standing
from course_utils.desk.pile import Pile
from course_utils.desk.requests import Given, Refused
from course_utils.model.fingerprint import digest

State = Literal["to mark", "marked", "blank", "not graded", "excused"]


@dataclass
class Answer:
    alias: str
    key: Key  # of its rubric use in the history
    standing: Standing
    notebook: NotebookStanding
    cell: CellStanding
    stored: StoredUse | None

    @property
    def hold(self) -> str:
        """Its name in the file of holds."""
        return "/".join((self.key.assignment, self.key.notebook, self.key.cell, self.alias))

    @property
    def state(self) -> State:
        if self.standing.excused:
            return "excused"
        if self.notebook.problem:
            return "not graded"
        if self.cell.to_mark:
            return "to mark"
        return "marked" if self.cell.by_hand else "blank"

    @property
    def given(self) -> Given:
        comment = self.notebook.comments.get(self.key.cell, "")
        review = self.cell.by_hand and bool(self.cell.to_mark)
        if self.stored:
            return Given(self.stored.use, None, comment, review)
        return Given(None, self.cell.manual, comment, review)

    @property
    def content(self) -> str:
        """A digest of what the student wrote. For a task, that is the whole work."""
        result = self.notebook.result
        if result is None:  # stock nbgrader keeps no digest
            return self.notebook.id
        exercise = self.cell.mark.exercise if self.cell.mark else self.key.cell
        return result.answers.get(exercise, result.basis.work if result.basis else result.key)

    @property
    def subject(self) -> str:
        """A digest of all that a mark is given on."""
        return digest(self.content, self.cell.points, self.cell.automatic)[:16]


def answers_to(pile: Pile, notebook: str, cell: str) -> dict[str, Answer]:
    """By alias."""
    history, found = pile.course.history.values(), {}
    for alias in pile.standings:
        if answer := _find(pile, history, alias, notebook, cell):
            found[alias] = answer
    return found


def answer_of(pile: Pile, alias: str, notebook: str, cell: str) -> Answer:
    if answer := _find(pile, pile.course.history.values(), alias, notebook, cell):
        return answer
    raise Refused(f"Student {alias} has no graded work for {cell}.")


def _find(pile: Pile, history: Values, alias: str, notebook: str, cell: str) -> Answer | None:
    standing = pile.standing(alias)
    graded = standing.notebooks.get(notebook)
    if graded is None or cell not in graded.cells:
        return None
    key = use_key(pile.assignment, standing.student, notebook, cell)
    stored = stored_use(history, key, graded.cells[cell].manual)
    return Answer(alias, key, standing, graded, graded.cells[cell], stored)
