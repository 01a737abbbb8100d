"""`course compare`: grade an existing course's work, store nothing, and list what would change."""

import json
import math
from collections.abc import Iterator

import click
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from tqdm import tqdm

from course_utils.authoring.bank import submission
from course_utils.classroom.course import Course
from course_utils.classroom.records.stored_marks import StoredMark, stored_marks
from course_utils.classroom.settings.options import unsupported
from course_utils.classroom.source.load import load_assignment
from course_utils.classroom.work import read_work
from course_utils.grading.pool.dispatch import grade
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError
from course_utils.model.jobs import Graded, Job
from course_utils.model.results import Mark, Result
from course_utils.terminal import printable

_SOLUTION = "/the solution"  # no student's folder can have this name


def compare_course(course: Course, pattern: str) -> bool:
    """Print how the assignments compare, and return whether there was nothing to list."""
    names = course.assignments(pattern)
    findings = [f"This setting would be refused. {line}" for line in _refused_settings(course)]
    _show(findings)
    if Autograde(coursedir=course.directory, parent=course.app).pre_convert_hook:
        click.echo("Autograde.pre_convert_hook is not run here, because it may change files.")
    count = len(findings)
    for name in names:
        try:
            findings, summary = _compare(course, name)
        except GradingError as error:
            findings, summary = [f"{name}: {error}"], "could not be graded"
        _show(findings)
        click.echo(f"{name}: {summary}.")
        count += len(findings)
    verdict = f"{count} to look at, marked ✗ above" if count else "Nothing to look at"
    click.echo(f"{verdict}. Nothing was changed.")
    return not count


def _show(findings: list[str]) -> None:
    for finding in findings:
        click.echo("✗ " + "\n".join(map(printable, finding.split("\n"))))


def _refused_settings(course: Course) -> list[str]:
    found = []
    for command in (GenerateAssignment, Autograde, GenerateFeedback):
        found += unsupported(command(coursedir=course.directory, parent=course.app))
    return list(dict.fromkeys(found))


def _compare(course: Course, name: str) -> tuple[list[str], str]:
    """What differs in one assignment, and a summary."""
    assignment = load_assignment(course, name)
    stored, usable = stored_marks(course, name), course.students(name)
    problems = course.folders.students("submitted", name)
    students = course.chosen(sorted(problems))
    findings = {who: [_finding(f"{who}: not graded here", [problems[who]])] for who in students}
    results = grade(course, assignment, _jobs(course, assignment, usable))
    total = len(usable) + assignment.execute
    for graded in tqdm(results, name, total, leave=False, disable=None):
        if graded.student == _SOLUTION:
            findings[_SOLUTION] = list(_losses_of_solution(graded))
        else:
            theirs = stored.get(graded.student)
            findings[graded.student] = list(_differences(course, name, graded, theirs))
    lines = [line for who in (_SOLUTION, *students) for line in findings.get(who, ())]
    return lines, _summary(findings, students, stored)


def _jobs(course: Course, assignment: Assignment, students: list[str]) -> Iterator[Job]:
    notebooks = list(assignment.notebooks)
    if assignment.execute:
        yield Job(_SOLUTION, submission(assignment), notebooks, course.settings.seed)
    for student in students:
        folder = course.folder("submitted", assignment.name, student)
        work = read_work(course, folder, assignment.supplied)
        yield Job(student, work.files, notebooks, course.settings.seed, work.problem)


def _summary(
    findings: dict[str, list[str]], students: list[str], stored: dict[str, list[StoredMark]]
) -> str:
    compared = [student for student in students if student in stored]
    parts = []
    if _SOLUTION in findings:
        outcome = "loses marks" if findings[_SOLUTION] else "earns full marks"
        parts.append(f"the solution {outcome}")
    if compared:
        agreeing = sum(not findings[student] for student in compared)
        marks = sum(len(stored[student]) for student in compared)
        parts.append(f"{agreeing} of {len(compared)} submissions agree ({marks} marks compared)")
    else:
        parts.append("no submission has marks in the gradebook to compare with")
    if new := len(students) - len(compared):
        parts.append(f"{new} not in the gradebook yet")
    if gone := len(stored.keys() - set(students)):
        parts.append(f"{gone} in the gradebook with no submission here")
    return "; ".join(parts)


def _losses_of_solution(graded: Graded) -> Iterator[str]:
    for notebook, result in graded.results.items():
        if result.problem:
            yield f"the solution, {notebook}: not graded\n    {result.problem}"
        for mark in result.marks:
            if mark.outcomes and mark.score is not None and mark.score < mark.points:
                heading = f"the solution, {notebook}, {mark.cell}"
                yield _finding(f"{heading}: {mark.score:g} of {mark.points:g}", _failures(mark))


def _differences(
    course: Course, assignment: str, graded: Graded, stored: list[StoredMark] | None
) -> Iterator[str]:
    """`stored` is None for work that nbgrader has not graded."""
    theirs = {(mark.notebook, mark.cell): mark for mark in stored or ()}
    for notebook, result in graded.results.items():
        whose = f"{graded.student}, {notebook}"
        if result.problem:
            yield _finding(f"{whose}: not graded here", [result.problem])
        for mark in result.marks if stored is not None else ():
            old = theirs.pop((notebook, mark.cell), None)
            if old is None:
                yield f"{whose}, {mark.cell}: the gradebook has no such cell"
            elif not _same(old.score, mark.score):
                reasons = _context(course, assignment, graded.student, old, mark)
                reasons += _reasons(course, assignment, graded.student, old, mark, result)
                change = f"{_shown(old.score)} in the gradebook, {_shown(mark.score)} here"
                yield _finding(f"{whose}, {mark.cell}: {change}", reasons)
    for notebook, cell in theirs:
        yield f"{graded.student}, {notebook}, {cell}: in the gradebook, but no longer in source/"


def _same(old: float | None, new: float | None) -> bool:
    if old is None or new is None:
        return old is new
    return math.isclose(old, new, abs_tol=1e-9)


def _shown(score: float | None) -> str:
    return "no automatic mark" if score is None else f"{score:g}"


def _context(
    course: Course, assignment: str, student: str, old: StoredMark, mark: Mark
) -> list[str]:
    """What has changed since nbgrader graded this, which is no difference between the graders."""
    reasons = []
    if old.points != mark.points:
        reasons.append(f"The cell was worth {old.points:g}, and is now worth {mark.points:g}.")
    now = course.folder("submitted", assignment, student) / "timestamp.txt"
    then = course.folder("autograded", assignment, student) / "timestamp.txt"
    if now.is_file() and then.is_file() and now.read_bytes() != then.read_bytes():
        reasons.append("The student has handed in again since then.")
    return reasons


def _reasons(
    course: Course, assignment: str, student: str, old: StoredMark, mark: Mark, result: Result
) -> list[str]:
    if mark.status == "ungraded":
        return ["Work that cannot be graded gets no score here, rather than 0."]
    if mark.status == "manual":
        reasons = ["Here it is left for a TA to mark."]
    elif mark.status == "blank" and not mark.outcomes:
        reasons = ["Here the answer counts as blank."]
    else:
        reasons = [f"Here: {failure}" for failure in _failures(mark)] or ["Here it passes."]
    path = course.folder("autograded", assignment, student) / f"{old.notebook}.ipynb"
    try:
        cells = json.loads(path.read_bytes())["cells"]
    except OSError, ValueError, KeyError:
        reasons.append(f"In nbgrader: there is no graded {path.name}.")
    else:
        reasons += [f"In nbgrader: {text}" for text in _saved_failures(cells, mark.cell)]
    return reasons + [f"{note.kind.capitalize()}: {note.text}" for note in result.notes]


def _failures(mark: Mark) -> list[str]:
    failed = [outcome for outcome in mark.outcomes if outcome.verdict != "passed"]
    return [f"{outcome}\n{outcome.staff_detail}".strip() for outcome in failed]


def _saved_failures(cells: list[dict], name: str) -> Iterator[str]:
    """Why nbgrader would take the marks of this cell of the notebook that it ran."""
    named = [cell for cell in cells if cell["metadata"].get("nbgrader", {}).get("grade_id") == name]
    if not named:
        yield "the cell is missing from the graded notebook."
    for output in named[-1].get("outputs", ()) if named else ():
        if output["output_type"] == "error":
            yield f"{output['ename']}: {output['evalue']}".removesuffix(": ")[:300]
        elif output.get("name") == "stderr":
            yield f"it wrote to stderr: {''.join(output['text']).strip()[:300]}"


def _finding(heading: str, reasons: list[str]) -> str:
    return "\n".join([heading, *reasons]).replace("\n", "\n    ")
