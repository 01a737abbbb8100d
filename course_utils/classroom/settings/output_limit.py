"""nbgrader's `LimitOutput`, for a course that sets it. Marks are decided before it cuts."""

import json
from typing import Any

import nbformat
from nbgrader import utils
from nbgrader.preprocessors import LimitOutput

from course_utils.classroom.source.preprocessing import step_classes
from course_utils.model.jobs import Graded


class OutputLimit:
    def __init__(self, converter: Any) -> None:
        self._step = LimitOutput(parent=converter)
        listed = LimitOutput in step_classes(converter.autograde_preprocessors)
        changed = any(
            getattr(self._step, option) != self._step.trait_defaults(option)
            for option in ("max_lines", "max_traceback")
        )
        self._applies = listed and self._step.enabled and changed

    def apply(self, graded: Graded) -> None:
        for name in graded.results if self._applies else ():
            notebook = nbformat.from_dict(json.loads(graded.files[f"{name}.ipynb"]))
            for number, cell in enumerate(notebook.cells):
                if utils.is_solution(cell) or not utils.is_grade(cell):  # a test explains a mark
                    self._step.preprocess_cell(cell, {}, number)
            graded.files[f"{name}.ipynb"] = json.dumps(notebook, ensure_ascii=False).encode()
