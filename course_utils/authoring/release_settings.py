"""Refusing a release that later commands would read differently from source/."""

from typing import Any

from course_utils.classroom.course import Course
from course_utils.classroom.internals import open_any_course
from course_utils.classroom.source.load import load_assignment
from course_utils.classroom.source.preprocessing import release_steps
from course_utils.model import syntax
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError


def refuse_release_only_settings(course: Course, assignment: Assignment) -> None:
    """Grading reads source/ again, with the settings that are in the course's config files."""
    if not assignment.points:
        return
    later = Course(course.directory, open_any_course(course.root).app)
    if "enabled" not in later.app.config.get("Grader", {}):  # every command must be given --config
        return
    now, then = _settings(course), _settings(later)
    options = sorted(option for option in now | then if now.get(option) != then.get(option))
    if not options:
        return
    try:
        same = _graded_part(
            load_assignment(later, assignment.name, releasing=True)
        ) == _graded_part(assignment)
    except GradingError:
        same = False
    if not same:
        raise GradingError(
            f"The release of {assignment.name} is refused: it depends on settings that only this "
            f"command was given, so grading would miss them. Put them in nbgrader_config.py: "
            f"{', '.join(options)}."
        )


def _settings(course: Course) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for step in release_steps(course):
        name = type(step).__name__
        settings[f"{name}.enabled"] = True
        for option in step.trait_names(config=True) if hasattr(step, "trait_names") else ():
            settings[f"{name}.{option}"] = getattr(step, option)
    return settings


def _graded_part(assignment: Assignment) -> list[Any]:
    """The cells that marks depend on. A header that only asks for a name has none."""
    part = []
    for master in assignment.notebooks.values():
        code = [cell for cell in master.cells if cell.kind == "code"]
        used = {name for cell in code for name in syntax.used(cell.solution)}
        for cell in master.cells:
            needed = cell.kind == "code" and syntax.defined(cell.source) & used
            if cell.name or needed:
                part.append((cell.name, cell.role, cell.points, cell.source, cell.released))
    return part
