"""One course's desk: the calls that the browser can make, and what is kept between them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from course_utils.classroom.course import Course
from course_utils.classroom.internals import open_course
from course_utils.desk import dealing, saving, screens
from course_utils.desk.holds import holds
from course_utils.desk.pile import Pile
from course_utils.desk.requests import Deal, Flag, Preview, Refused, Request, Save, SaveRubric
from course_utils.reports.content import comment

_ON_AN_ASSIGNMENT: dict[str, tuple[type[Request], Callable[[Pile, Any], Any]]] = {
    "overview": (Request, screens.overview),
    "question": (Request, screens.question_page),
    "answers": (Request, screens.answer_list),
    "student": (Request, screens.student_page),
    "notebook": (Request, screens.whole_notebook),
    "deal": (Deal, dealing.deal),
    "renew": (Deal, dealing.renew),
    "rubric": (SaveRubric, saving.save_rubric),
    "flag": (Flag, saving.save_flag),
}


class Desk:
    """`open` is for the server's own thread, and `call` for one other."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._opened: tuple[int, Course] | None = None
        self._piles: dict[str, Pile] = {}
        self._replies: dict[str, Any] = {}  # to saves, by their ids

    def open(self) -> Course:
        """The settings are read again when they change, since they can move a score."""
        version = (self.root / "nbgrader_config.py").stat().st_ctime_ns
        if self._opened is None or self._opened[0] != version:
            self._opened = version, open_course(self.root)
        return self._opened[1]

    def pile(self, course: Course, assignment: str) -> Pile:
        pile = self._piles.get(assignment)
        if pile is None or pile.course is not course:
            if assignment not in course.folders.assignments():
                raise Refused(f"This course has no assignment {assignment}.")
            pile = self._piles[assignment] = Pile(course, assignment)
        return pile

    def call(self, course: Course, name: str, body: bytes, who: str) -> Any:
        """`who` is empty unless the server knows its user's name."""

        def read(kind: Any) -> Any:
            try:
                request = msgspec.json.decode(body, type=kind)
            except ValueError as error:
                raise Refused(f"The desk cannot read this request: {error}.") from None
            request.who = who or request.who.strip()
            return request

        match name:
            case "assignments":
                return course.folders.assignments()
            case "preview":
                return str(comment(read(Preview).text))
            case "release":
                request = read(Deal)
                with holds(course.root, request.tab, request.who, request.keep):
                    return None
            case "save":
                return self._save_once(course, read(Save))
        if name not in _ON_AN_ASSIGNMENT:
            raise Refused(f"The desk has no call {name}.")
        kind, function = _ON_AN_ASSIGNMENT[name]
        request = read(kind)
        return function(self.pile(course, request.assignment), request)

    def _save_once(self, course: Course, request: Save) -> Any:
        """A save is sent again if its reply was lost, and may be sent by two tabs."""
        if request.id not in self._replies:
            pile = self.pile(course, request.assignment)
            self._replies[request.id] = saving.save_marks(pile, request)
        return self._replies[request.id]
