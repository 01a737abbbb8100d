"""Reading an assignment from source/, through nbgrader's own preprocessors."""

import ast
import fnmatch
import json
from typing import Any

import msgspec
from nbgrader import utils

from course_utils.checks.outcome import Check
from course_utils.classroom import internals
from course_utils.classroom.course import Course
from course_utils.model import syntax
from course_utils.model.assignment import Assignment, Budget, Cell, Master, Role
from course_utils.model.errors import GradingError
from course_utils.model.files import read_folder

BANKS = "bank*.toml"


def load_assignment(course: Course, name: str) -> Assignment:
    folder = course.folder("source", name)
    files = read_folder(folder, [*course.ignore, "*.ipynb"], limited=False)
    staff = {}
    if (folder / "staff").is_dir():
        staff = read_folder(folder / "staff", ["*.pyc"], limited=False)
    staff = {f"staff/{n}": data for n, data in staff.items() if not fnmatch.fnmatch(n, BANKS)}
    notebooks = {}
    for path in sorted(folder.glob("[!.]*.ipynb")):
        try:
            stages = internals.preprocess(course, name, path)
            notebooks[path.stem] = _master(course, path.stem, stages)
        except Exception as error:
            raise GradingError(f"{path}: {error}") from error
    editable = course.app.config.Autograde.get("exclude_overwriting", {}).get(name, [])
    return Assignment(name, notebooks, files, staff, list(editable))


def _master(course: Course, name: str, stages: internals.Stages) -> Master:
    metadata = stages.released.metadata
    config = course.app.config
    timeout = config.Execute.get("timeout", config.ExecutePreprocessor.get("timeout", 0))
    inherited = {"cell_seconds": timeout} if timeout and timeout > 0 else {}
    budget = msgspec.convert(inherited | metadata.get("course", {}), Budget)
    has_checks = any("course_utils.checks" in text for text in stages.written.values())
    cells: list[Cell] = []
    for released in stages.released.cells:
        node = stages.with_tests.get(released.id, released)
        role, grade_id = _role(node), node.metadata.get("nbgrader", {}).get("grade_id", "")
        grade_id = grade_id if role != "free" else ""
        graded = utils.is_grade(node) or utils.is_task(node)
        own_budget = {"cell_seconds": budget.cell_seconds} | node.metadata.get("course", {})
        cells.append(
            Cell(
                id=released.id,
                kind=node.cell_type,
                role=role,
                name=grade_id,
                exercise=grade_id if role == "answer" else _exercise(grade_id, node.source, cells),
                points=float(node.metadata.nbgrader.points) if graded else None,
                solution=stages.written.get(released.id, node.source),
                source=node.source,
                released=released.source,
                metadata=_plain(node.metadata),
                attachments=_plain(released.get("attachments", {})),
                seconds=msgspec.convert(own_budget, Budget).cell_seconds,
                checks=_checks(grade_id, node.source) if has_checks and role == "test" else None,
            )
        )
    return Master(name, cells, _plain(metadata), budget, internals.to_bytes(stages.released))


def _exercise(grade_id: str, source: str, above: list[Cell]) -> str:
    """The answer whose id it extends or else, of those just above, the one whose names it uses."""
    answers = [cell for cell in reversed(above) if cell.role == "answer"]
    if extended := [cell.name for cell in answers if grade_id.startswith(f"{cell.name}-")]:
        return max(extended, key=len)
    if not grade_id or not (answers := [cell for cell in answers if cell.kind == "code"]):
        return grade_id
    tests = [i for i, cell in enumerate(above[: above.index(answers[0])]) if cell.role == "test"]
    recent = [cell for cell in answers if cell in above[max(tests, default=0) :]]
    uses = (cell for cell in recent if syntax.defined(cell.solution) & syntax.used(source))
    return next(uses, answers[0]).name


def _plain(node: Any) -> dict[str, Any]:
    return dict(json.loads(json.dumps(node)))


def _role(node: Any) -> Role:
    if utils.is_solution(node):
        return "answer"
    if utils.is_task(node):
        return "task"
    if utils.is_grade(node):
        return "test"
    return "locked" if utils.is_locked(node) else "free"


def _checks(grade_id: str, source: str) -> list[Check] | None:
    """The checks that a test cell names, or None if it is an ordinary test."""
    checks, ordinary = [], False
    for statement in syntax.statements(source):
        match statement:
            case ast.Expr(ast.Call(ast.Name("check" | "check_hidden" as call), args, [])) if (
                args and all(isinstance(arg, ast.Constant) for arg in args)
            ):
                checks += [(ast.literal_eval(arg), call == "check_hidden") for arg in args]
            case _:
                ordinary = True
    if ordinary and "check_hidden" in syntax.used(source):
        raise ValueError(f"{grade_id} calls check_hidden, so it may hold only calls of checks")
    return None if ordinary or not checks else checks
