"""What the browser may ask of the desk. Students are named by their aliases."""

from typing import Annotated

from msgspec import Meta, Struct

from course_utils.classroom.records.rubrics import Points, Rubric, Use

MAX_COMMENT = 20_000  # characters

Text = Annotated[str, Meta(max_length=MAX_COMMENT)]


class Refused(Exception):
    """A request that would fail again if it were repeated, with a message for the TA."""


class Given(Struct):
    """All that people have entered for one cell of one student."""

    use: Use | None = None  # for a mark by the rubric
    score: Points | None = None  # for any other manual mark
    comment: str = ""
    review: bool = False  # the answer or the points have changed since the mark


class Request(Struct, kw_only=True):
    who: Annotated[str, Meta(max_length=80)] = ""
    tab: str = ""  # one browser tab
    names: bool = False
    assignment: str = ""
    notebook: str = ""
    cell: str = ""
    student: str = ""


class Deal(Request):
    keep: list[str] = []  # the holds that the tab still needs
    skipped: list[str] = []
    after: str = ""  # the next answer should be like this student's


class Change(Struct):
    student: str
    subject: str  # a digest of what the TA judged
    was: Given
    now: Given


class Save(Request):
    id: str  # the same when it is sent again
    changes: list[Change]
    reason: Text = ""


class SaveRubric(Request):
    was: Rubric
    now: Rubric


class Flag(Request):
    flagged: bool
    reason: Text = ""


class Preview(Request):
    text: Text
