"""Where one student stands in one assignment. `standings.py` fills this in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from course_utils.classroom.records.rubrics import RubricLine
from course_utils.model.results import Mark, Result

NOT_AUTOGRADED = "it has not been autograded yet"
ASSIGNMENT_CHANGED = "the assignment has changed since it was autograded"


@dataclass(slots=True)
class CellStanding:
    points: float
    score: float | None  # a TA's if there is one, with extra credit; None until there is any
    by_hand: bool  # a TA entered the score
    to_mark: bool  # a TA has yet to mark it, or to look again after a change
    mark: Mark | None  # None if stock nbgrader graded it
    automatic: float | None = None  # this and the next are as the gradebook has them
    manual: float | None = None
    rubric: Sequence[RubricLine] = ()  # what the student may see of how the mark was made up


@dataclass
class NotebookStanding:
    id: str  # the formgrader's page is /formgrader/submissions/<id>
    result: Result | None
    cells: dict[str, CellStanding] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)  # the TAs', by cell
    stale: str = ""  # why its marks are not those of the work and the assignment as they are now
    flagged: bool = False
    penalty: float = 0
    stored_penalty: float = 0  # the gradebook's, which may be out of date

    @cached_property
    def raw_score(self) -> float:
        return sum(cell.score or 0 for cell in self.cells.values())

    @cached_property
    def problem(self) -> str:
        """Why it is not graded; empty if it is, or if TAs have filled in every gap."""
        gaps = [cell.mark for cell in self.cells.values() if cell.score is None]
        if self.result is None and len(gaps) == len(self.cells) > 0:
            return NOT_AUTOGRADED
        if self.stale or self.result is None:
            return self.stale
        if any(mark and mark.status == "ungraded" for mark in gaps):
            return self.result.problem
        return ""


@dataclass
class Standing:
    student: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    max_score: float = 0
    submitted: bool = False
    excused: bool = False
    withdrawn: bool = False  # it was graded, and has since gone from submitted/
    folder_problem: str = ""  # why the folder cannot be graded at all
    timestamp: datetime | None = None
    deadline: datetime | None = None  # with the student's extension
    seconds_late: float = 0
    free_days: int = 0  # the free late days that it uses
    late_steps: list[str] = field(default_factory=list)  # the arithmetic, for the student
    late_problem: str = ""  # why the penalty cannot be worked out
    notebooks: dict[str, NotebookStanding] = field(default_factory=dict)

    @property
    def problem(self) -> str:
        """Why work that was handed in is not graded; empty if it is."""
        if self.excused or not self.submitted:
            return ""
        if self.folder_problem or not self.notebooks:
            return self.folder_problem or NOT_AUTOGRADED
        problems = [notebook.problem for notebook in self.notebooks.values()]
        return "; ".join(dict.fromkeys(filter(None, [*problems, self.late_problem])))

    @property
    def cells(self) -> list[CellStanding]:
        return [cell for notebook in self.notebooks.values() for cell in notebook.cells.values()]

    @property
    def to_mark(self) -> list[str]:
        """The names of the cells that wait for a TA."""
        names = []
        for notebook in self.notebooks.values():
            names += [name for name, cell in notebook.cells.items() if cell.to_mark]
        return names

    @property
    def raw_score(self) -> float:
        return sum(notebook.raw_score for notebook in self.notebooks.values())

    @property
    def penalty(self) -> float:
        return sum(notebook.penalty for notebook in self.notebooks.values())

    @property
    def penalties_to_store(self) -> dict[str, float]:
        """Those that the gradebook has wrong, by notebook id. Stock nbgrader's are its own."""
        ours = [notebook for notebook in self.notebooks.values() if notebook.result]
        return {n.id: n.penalty for n in ours if n.penalty != n.stored_penalty}

    @property
    def score(self) -> float | None:
        """So far, after any late penalty. None for work that is absent, excused or not graded."""
        if self.excused or self.problem or not self.submitted:
            return None
        return max(0.0, self.raw_score - self.penalty)

    @property
    def final_score(self) -> float | None:
        return self.score if self.status == "graded" else None

    @property
    def status(self) -> str:
        if self.excused:
            return "excused"
        if not self.submitted:
            return "no submission"
        if self.problem:
            return "not graded"
        return "awaiting marking" if self.to_mark else "graded"
