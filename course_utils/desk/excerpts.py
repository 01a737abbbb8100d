"""The part of a student's graded notebook that bears on one question."""

import itertools
from dataclasses import dataclass

from course_utils.desk.notebooks import Node, UnreadableNotebook
from course_utils.desk.questions import Question
from course_utils.reports.content import Content

NEARBY_CELLS = 4  # with outputs


@dataclass
class Excerpt:
    answer: list[Node]  # with the cells that the student added beside it
    nearby: list[Node]  # cells above it that have outputs, the nearest first
    tests: list[str]  # the names of the nearest test cells above, back to another question

    @property
    def text(self) -> str:
        return "\n".join(node.text for node in self.answer)

    def answer_html(self, renderer: Content) -> list[str]:
        parts = []
        for node in self.answer:
            parts += [node.body_html(renderer), *node.outputs_html(renderer)]
        return parts


def excerpt_of(nodes: list[Node], question: Question) -> Excerpt:
    nodes = [node for node in nodes if not node.is_for_staff]
    names = [node.name for node in nodes]
    if question.cell not in names:
        raise UnreadableNotebook(f"The graded notebook has no cell {question.cell}.")
    position = names.index(question.cell)
    above, below = nodes[:position][::-1], nodes[position + 1 :]
    if question.is_task:
        added_above = []
        answer = _work_for_task(below, question)
    else:
        added_above = _added(above, question)
        answer = [*reversed(added_above), nodes[position], *_added(below, question)]
    above = above[len(added_above) :]
    section = _up_to_question(above)
    from_last_test = list(itertools.dropwhile(lambda node: not node.is_test, above))
    tests = [node.name for node in reversed(_up_to_question(from_last_test)) if node.is_test]
    nearby = _with_outputs(section)
    if not any(node.has_figure for node in nearby):
        nearby += [node for node in above if node.has_figure and not node.is_test][:1]
    return Excerpt([node for node in answer if node.text.strip()], nearby, tests)


def _is_added(node: Node, question: Question) -> bool:
    return not node.name and question.supplied.isdisjoint((node.id, node.text))


def _added(nodes: list[Node], question: Question) -> list[Node]:
    """Those of the student's own that come before any of the instructor's."""
    for count, node in enumerate(nodes):
        if not _is_added(node, question):
            return nodes[:count]
    return nodes


def _up_to_question(nodes: list[Node]) -> list[Node]:
    for count, node in enumerate(nodes):
        if node.is_question:
            return nodes[:count]
    return nodes


def _work_for_task(below: list[Node], question: Question) -> list[Node]:
    """A task has no answer cell, so this is all that the student wrote before the next question."""
    work = []
    for node in _up_to_question(below):
        if node.setting("solution") or not (node.name or node.text in question.supplied):
            work.append(node)
    return work


def _with_outputs(nodes: list[Node]) -> list[Node]:
    found: list[Node] = []
    for node in nodes:
        if len(found) < NEARBY_CELLS and not node.is_test and len(node.outputs) > len(b"[]"):
            found.append(node)
    return found
