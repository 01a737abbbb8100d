"""The cells of an assignment that people mark, as the instructor wrote them in source/."""

import functools
from dataclasses import dataclass
from pathlib import Path

from course_utils.classroom.course import Course
from course_utils.classroom.records.rubrics import Rubric
from course_utils.classroom.source.digests import wrapping_notebooks
from course_utils.classroom.source.files import notebook_paths
from course_utils.classroom.source.preprocessing import stripped_regions
from course_utils.desk.notebooks import Node, read_nodes
from course_utils.desk.rubric_text import split_rubric
from course_utils.model.markers import Region, without_markers
from course_utils.reports import content


@dataclass
class Question:
    notebook: str
    cell: str
    points: float
    is_task: bool
    takes_comment: bool
    prompt: str  # HTML, as is the model answer
    model: str
    rubric: Rubric  # the notebook's, which may have no items
    supplied: frozenset[str]  # the ids and the texts of the instructor's cells


def read_questions(course: Course, assignment: str) -> list[Question]:
    questions = []
    for path in notebook_paths(course, assignment):
        files = (path, *wrapping_notebooks(course))
        versions = tuple(file.stat().st_ctime_ns for file in files)
        questions += _questions_in(course, files, versions)
    return questions


@functools.lru_cache(64)
def _questions_in(course: Course, files: tuple[Path, ...], _versions: object) -> list[Question]:
    nodes = [node for file in files for node in read_nodes(file)]
    supplied = frozenset(filter(None, (part for node in nodes for part in (node.id, node.text))))
    regions, renderer = stripped_regions(course), content.Content(files[0].parent)
    questions, prompt = [], ""
    for node in nodes:
        if node.is_question:
            is_task = not node.setting("solution")
            if is_task:
                task, model = _split_scheme(node.text, regions)
                prompt = Node("markdown", task, attachments=node.attachments).body_html(renderer)
            else:
                model = without_markers(node.text, regions)
            model, rubric = split_rubric(model, node.cell_type == "code")
            shown = Node(node.cell_type, model, attachments=node.attachments)
            questions.append(
                Question(
                    notebook=files[0].stem,
                    cell=node.name,
                    points=float(node.setting("points") or 0),
                    is_task=is_task,
                    takes_comment=bool(node.setting("solution") or node.setting("task")),
                    prompt=prompt,
                    model=shown.body_html(renderer) if model.strip() else "",
                    rubric=rubric,
                    supplied=supplied,
                )
            )
        elif node.cell_type == "markdown" and not node.setting("solution"):
            prompt = node.body_html(renderer)
    return questions


def _split_scheme(text: str, regions: list[Region]) -> tuple[str, str]:
    """What students read of a task, and its mark scheme."""
    secret = {number for region in regions for number in region.line_numbers(text)}
    task: list[str] = []
    scheme: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        (scheme if number in secret else task).append(line)
    return without_markers("\n".join(task), regions), "\n".join(scheme)
