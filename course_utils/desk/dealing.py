"""Choosing the answer that a TA sees next, with any that are identical to it."""

from contextlib import suppress
from typing import Any

from course_utils.desk.answers import Answer, answer_of, answers_to
from course_utils.desk.holds import Holds, holds
from course_utils.desk.likeness import most_alike
from course_utils.desk.notebooks import UnreadableNotebook
from course_utils.desk.pile import Pile
from course_utils.desk.questions import Question
from course_utils.desk.requests import Deal
from course_utils.desk.sheets import Sheet, board


def deal(pile: Pile, request: Deal) -> dict[str, Any]:
    """The next unmarked answer that nobody holds, or the one of `request.student`."""
    question = pile.question(request)
    pile.follow()
    with holds(pile.course.root, request.tab, request.who, request.keep) as held:
        dealer = _Dealer(pile, question, request, held)
        sheet = dealer.sheet_for(request.student) if request.student else dealer.next_sheet()
        return {"sheet": sheet, "board": board(pile, question, held)}


def renew(pile: Pile, request: Deal) -> dict[str, Any]:
    """Keep the tab's holds, and tell it what has changed."""
    pile.follow()
    with holds(pile.course.root, request.tab, request.who, request.keep) as held:
        lost = {name: held.other_holder(name) for name in request.keep if held.other_holder(name)}
        return {"lost": lost, "board": board(pile, pile.question(request), held)}


class _Dealer:
    def __init__(self, pile: Pile, question: Question, request: Deal, held: Holds) -> None:
        self._pile, self._question, self._request, self._held = pile, question, request, held
        self._where = question.notebook, question.cell

    def next_sheet(self) -> dict[str, Any] | None:
        if alias := self._choose():
            self._pile.reread([alias])
            if alias in self._free():
                return self._sheet(alias)
        self._pile.read_all()  # a change to a file, or a regrade, leaves no line in the history
        alias = self._choose()
        return self._sheet(alias) if alias else None

    def sheet_for(self, alias: str) -> dict[str, Any]:
        self._pile.reread([alias])
        return self._sheet(alias)

    def _free(self) -> list[str]:
        free, skipped = [], set(self._request.skipped)
        for alias, answer in answers_to(self._pile, *self._where).items():
            if answer.state == "to mark" and answer.hold not in self._held.held:
                free.append(alias)
        return [alias for alias in free if alias not in skipped]

    def _choose(self) -> str | None:
        free = self._free()
        if free and self._request.after in self._pile.standings:
            return most_alike(self._pile, self._question, self._request.after, free)
        return next(iter(free), None)

    def _sheet(self, alias: str) -> dict[str, Any]:
        sheet = Sheet(self._pile, self._question, answer_of(self._pile, alias, *self._where))
        for twin in self._twins(sheet.answer):
            with suppress(UnreadableNotebook):
                sheet.add_if_identical(twin)
        self._held.take([answer.hold for answer in sheet.group])
        holder = self._held.other_holder(sheet.answer.hold)
        return sheet.as_json(self._request.names) | {"holder": holder}

    def _twins(self, answer: Answer) -> list[Answer]:
        """Those who may have written the same, and have been given the same so far."""

        def is_twin(other: Answer) -> bool:
            if other.alias == answer.alias or other.content != answer.content:
                return False
            is_free = other.hold not in self._held.held
            return is_free and (other.state, other.given) == (answer.state, answer.given)

        if answer.state not in ("to mark", "marked"):
            return []
        likely = [a.alias for a in answers_to(self._pile, *self._where).values() if is_twin(a)]
        if likely:
            self._pile.reread(likely)
        fresh = answers_to(self._pile, *self._where) if likely else {}
        return [fresh[alias] for alias in likely if alias in fresh and is_twin(fresh[alias])]
