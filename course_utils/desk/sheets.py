"""What the marking screen shows: one answer's sheet, and the board that a question's TAs share."""

import re
from collections import Counter
from typing import Any

from course_utils.classroom.scores.standing import CellStanding, Standing
from course_utils.desk.answers import Answer, answers_to
from course_utils.desk.excerpts import Excerpt, excerpt_of
from course_utils.desk.holds import Holds
from course_utils.desk.notebooks import UnreadableNotebook
from course_utils.desk.pile import Pile
from course_utils.desk.questions import Question
from course_utils.reports.content import Content, comment
from course_utils.reports.pages import full_name

REUSABLE_COMMENTS = 200


class Sheet:
    def __init__(self, pile: Pile, question: Question, answer: Answer) -> None:
        self._pile, self._question, self.answer = pile, question, answer
        self.group = [answer]
        self._problem = answer.notebook.problem and f"Not graded: {answer.notebook.problem}."
        self._outputs_differ = False
        try:
            self._excerpt, self._renderer = self._read(answer)
        except UnreadableNotebook as error:
            self._excerpt, self._renderer = Excerpt([], [], []), Content()
            self._problem = self._problem or str(error)
        self._html = self._excerpt.answer_html(self._renderer)

    def _read(self, answer: Answer) -> tuple[Excerpt, Content]:
        nodes, renderer = self._pile.graded_notebook(answer.alias, self._question.notebook)
        return excerpt_of(nodes, self._question), renderer

    def add_if_identical(self, twin: Answer) -> None:
        """The same text may still show other images, or have other outputs."""
        excerpt, renderer = self._read(twin)
        if excerpt.answer_html(renderer) == self._html:
            self.group.append(twin)
            outputs = [node.outputs for node in excerpt.nearby]
            self._outputs_differ |= outputs != [node.outputs for node in self._excerpt.nearby]

    def as_json(self, names: bool) -> dict[str, Any]:
        answer, cells = self.answer, self.answer.notebook.cells
        tests = [name for name in self._excerpt.tests if name in cells]
        outputs = [html for n in self._excerpt.nearby for html in n.outputs_html(self._renderer)]
        return {
            "group": [_member(member, names) for member in self.group],
            "state": answer.state,
            "points": answer.cell.points,
            "given": answer.given,
            "marker": answer.stored.who if answer.stored else "",
            "flagged": answer.notebook.flagged,
            "problem": without_name(self._problem, answer.standing, names),
            "answer": self._html,
            "figures": [html for html in outputs if "<img" in html],
            "outputs": [html for html in outputs if "<img" not in html],
            "outputs_differ": self._outputs_differ,
            "tests": len(tests),
            "failed": [failure(name, cells[name]) for name in tests if _lost_marks(cells[name])],
        }


def _member(answer: Answer, names: bool) -> dict[str, str]:
    return {
        "student": answer.alias,
        "label": label(answer.alias, answer.standing, names),
        "subject": answer.subject,
        "hold": answer.hold,
    }


def label(alias: str, standing: Standing, names: bool) -> str:
    if not names:
        return f"Student {alias[:6]}"
    name = full_name(standing)
    return f"{name} ({standing.student})" if name else standing.student


def without_name(text: str, standing: Standing, names: bool) -> str:
    """The grader's messages quote paths and file names."""
    parts = filter(None, (standing.student, standing.first_name, standing.last_name))
    pattern = "|".join(re.escape(part) for part in parts if len(part) > 2)
    if names or not pattern:
        return text
    return re.sub(rf"(?<![^\W_])({pattern})(?![^\W_])", "…", text, flags=re.IGNORECASE)


def _lost_marks(cell: CellStanding) -> bool:
    return (cell.automatic or 0) < cell.points


def failure(name: str, cell: CellStanding) -> dict[str, Any]:
    outcomes = cell.mark.outcomes if cell.mark else []
    failed = {o.title: o.detail for o in reversed(outcomes) if o.verdict != "passed"}
    checks = [{"title": title, "detail": failed[title]} for title in reversed(failed)]
    return {"cell": name, "automatic": cell.automatic, "points": cell.points, "checks": checks}


def board(pile: Pile, question: Question, held: Holds) -> dict[str, Any]:
    answers = answers_to(pile, question.notebook, question.cell).values()
    rubric = pile.rubric(question)
    waiting = [answer for answer in answers if answer.state == "to mark"]
    free = sum(answer.hold not in held.held for answer in waiting)
    uses: Counter[str] = Counter()
    comments: Counter[str] = Counter()
    for answer in answers:
        uses.update(answer.stored.use.items if answer.stored else ())
        comments.update(_paragraphs(answer.notebook.comments.get(question.cell, "")))
    return {
        "rubric": rubric,
        "item_html": {item.id: str(comment(item.text)) for item in rubric.items},
        "uses": uses,
        "comments": [text for text, _ in comments.most_common(REUSABLE_COMMENTS)],
        "states": Counter(answer.state for answer in answers),
        "waiting": [answer.alias for answer in waiting],
        "free": free,
        "next_question": None if free else _next_unfinished(pile, question),
        "with_others": Counter(filter(None, (held.other_holder(a.hold) for a in waiting))),
    }


def _next_unfinished(pile: Pile, question: Question) -> tuple[str, str] | None:
    """After the last question comes the first."""
    names = [(each.notebook, each.cell) for each in pile.questions()]
    place = names.index((question.notebook, question.cell))
    for name in names[place + 1 :] + names[:place]:
        if any(answer.state == "to mark" for answer in answers_to(pile, *name).values()):
            return name
    return None


def _paragraphs(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("\n\n"))))
