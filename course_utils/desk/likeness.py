"""Which answers are alike, by the words that they share."""

import functools
import re
from contextlib import suppress

from course_utils.desk.excerpts import excerpt_of
from course_utils.desk.notebooks import UnreadableNotebook
from course_utils.desk.pile import Pile
from course_utils.desk.questions import Question

_COMPARED = 5_000  # characters from the start of an answer


def most_alike(pile: Pile, question: Question, alias: str, others: list[str]) -> str:
    own = _words(text_of(pile, question, alias))

    def likeness(other: str) -> float:
        words = _words(text_of(pile, question, other))
        shared = len(own & words)
        return shared / (len(own) + len(words) - shared or 1)

    return max(others, key=likeness)


def text_of(pile: Pile, question: Question, alias: str) -> str:
    """A notebook is read once for all its questions, and again only when it is graded anew."""
    notebook = pile.standing(alias).notebooks.get(question.notebook)
    if notebook is None:
        return ""
    version = hash(notebook.result.key if notebook.result else notebook.id)
    known = pile.texts.get((alias, question.notebook))
    if known is None or known[0] != version:
        known = pile.texts[alias, question.notebook] = version, _texts(pile, question, alias)
    return known[1].get(question.cell, "")


def _texts(pile: Pile, question: Question, alias: str) -> dict[str, str]:
    texts = {}
    with suppress(UnreadableNotebook):  # the TA is told when it is this answer's turn
        nodes, _ = pile.graded_notebook(alias, question.notebook)
        for each in pile.questions():
            if each.notebook == question.notebook:
                texts[each.cell] = excerpt_of(nodes, each).text[:_COMPARED]
    return texts


@functools.lru_cache(4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.casefold()))
