"""`nbgrader generate_assignment`: a folder that students can just open, or a refusal."""

import fnmatch
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from course_utils.authoring.bundle import bundle
from course_utils.authoring.leaks import faults_of_release
from course_utils.authoring.release_settings import refuse_release_only_settings
from course_utils.classroom import store
from course_utils.classroom.course import Course, select
from course_utils.classroom.records.gradebook import Book, open_gradebook
from course_utils.classroom.settings import hooks
from course_utils.classroom.source.files import STAFF, notebook_paths
from course_utils.classroom.source.load import load_assignment
from course_utils.classroom.source.preprocessing import stripped_regions
from course_utils.model import markers, syntax
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError
from course_utils.model.files import Files, read_folder

_NO_SETUP = (
    "Work in your course's usual Python environment. The check below needs numpy and pytest.\n"
)


def generate_assignment(course: Course, converter: Any) -> None:
    names, refused = course.assignments(course.directory.assignment_id), []
    for name in names:
        try:
            _release(course, converter, name)
        except GradingError as error:
            if len(names) == 1:
                raise
            course.log.error("%s", error)
            refused.append(name)
    if refused:
        raise GradingError(f"Not released: {', '.join(refused)}. The others are done.")


def _release(course: Course, converter: Any, name: str) -> None:
    if fnmatch.fnmatch(name, STAFF):
        raise GradingError(f"A folder called {name} is never released. Rename it if it should be.")
    folder = course.folder("release", name)
    chosen = _chosen_notebooks(course, name)
    writes = converter.force or not all((folder / file).exists() for file in chosen)
    if writes:
        hooks.before(course, converter, name)
    assignment = load_assignment(course, name, releasing=True)
    files = release_files(assignment)
    if faults := find_faults(assignment, files, stripped_regions(course)):
        raise GradingError("\n  ".join([f"The release of {name} is refused:", *faults]))
    if not converter.no_database:
        refuse_release_only_settings(course, assignment)
        _define(course, assignment, converter.create_assignment)
    left_out = {f"{notebook}.ipynb" for notebook in assignment.notebooks}
    left_out -= set(_chosen_notebooks(course, name))  # the hook may have added some
    files = {file: data for file, data in files.items() if file not in left_out}
    if converter.force:
        _replace(course, folder, files, converter.permissions, whole=not left_out)
    else:
        _add_to(course, folder, files, converter.permissions, writes, left_out)
    if writes:
        hooks.after(course, converter, name)


def _chosen_notebooks(course: Course, name: str) -> list[str]:
    notebooks = [path.stem for path in notebook_paths(course, name)]
    chosen = select(notebooks, course.directory.notebook_id)
    if not chosen:
        raise GradingError(f"{name} has no notebook {course.directory.notebook_id}.")
    return [f"{notebook}.ipynb" for notebook in chosen]


def _define(course: Course, assignment: Assignment, may_create: bool) -> None:
    with open_gradebook(course) as gradebook:
        known = {row.name for row in gradebook.assignments}
        if not may_create and assignment.name not in known:
            raise GradingError(f"The gradebook has no assignment {assignment.name}.")
        Book(gradebook, assignment)


def _present(folder: Path) -> Files:
    return read_folder(folder, ["*.pyc"], limited=False) if folder.is_dir() else {}


def _replace(course: Course, folder: Path, files: Files, permissions: int, whole: bool) -> None:
    others = _present(folder).keys() - files.keys()
    if whole and others:
        course.log.warning("Removing from %s, as --force does: %s", folder, _some(others))
    with store.replacing(folder, files, permissions, only=whole):
        course.log.info("Writing %s", folder)


def _add_to(
    course: Course, folder: Path, files: Files, permissions: int, writes: bool, left_out: set[str]
) -> None:
    """Without --force, no file that is in the release is changed or removed."""
    present = _present(folder)
    if staff := [file for file in present if fnmatch.filter(file.split("/")[:-1], STAFF)]:
        raise GradingError(f"{folder} holds {_some(staff)}. Add --force to replace the release.")
    if writes:
        new = {file: data for file, data in files.items() if file not in present}
        with store.replacing(folder, new, permissions):
            course.log.info("Writing %s", folder)
        present |= new
    differing = [file for file, data in files.items() if present.get(file) != data]
    if differing:
        course.log.warning(
            "%s differs from its source in %s. Add --force to replace it.", folder, _some(differing)
        )
    elif not writes:
        course.log.info("%s is up to date.", folder)
    if others := present.keys() - files.keys() - left_out:
        course.log.warning("Keeping in %s, though not in its source: %s", folder, _some(others))


def _some(names: Any) -> str:
    names = sorted(names)
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more


def release_files(assignment: Assignment) -> Files:
    """The notebooks, their files, and as much of this package as students have a use for."""
    files = {f"{name}.ipynb": master.release for name, master in assignment.notebooks.items()}
    files |= assignment.files
    if package := bundle(assignment):
        return {"README.md": _readme(assignment)} | files | package
    return files


def _readme(assignment: Assignment) -> bytes:
    budgets = []
    for name, master in assignment.notebooks.items():
        budget = master.budget
        longest = max((cell.seconds for cell in master.cells), default=0)
        more = f" (some up to {longest:g})" if longest > budget.cell_seconds else ""
        limits = f"{budget.cell_seconds:g}{more} | {budget.notebook_seconds:g} | {budget.memory_mb}"
        budgets.append(f"| `{name}.ipynb` | {limits.replace('inf', 'no limit')} |")
    names = {"name": assignment.name, "notebook": next(iter(assignment.notebooks))}
    # A list made from the imports would lack what libraries load by themselves, so we make none.
    setup = _template("release_setup.md") if "requirements.txt" in assignment.files else _NO_SETUP
    readme = _template("release_readme.md")
    return readme.format(**names, setup=setup.format(**names), budgets="\n".join(budgets)).encode()


def _template(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def find_faults(
    assignment: Assignment, release: Files, regions: Sequence[markers.Region] = markers.REGIONS
) -> list[str]:
    """`regions` are those that the course strips."""
    return [*faults_of_release(assignment, release, regions), *_faults_of_checks(assignment)]


def _faults_of_checks(assignment: Assignment) -> Iterator[str]:
    files = {"checks.py": assignment.files.get("checks.py", b"")}
    files |= {n: data for n, data in assignment.staff.items() if n.startswith("staff/hidden")}
    known = set()
    for file, data in files.items():
        for name in syntax.defined(data.decode("utf-8-sig", errors="replace")):
            known.add((name, file != "checks.py"))
    for master in assignment.notebooks.values():
        for cell in master.cells:
            for name, hidden in sorted(set(cell.checks or ()) - known):
                where = "staff/hidden*.py" if hidden else "checks.py"
                yield f"{cell.name} names {name}, but {where} does not define it or does not parse."
            if "check_hidden(" in cell.released:
                yield f"{cell.name} calls check_hidden outside a hidden test region."
