"""`nbgrader generate_assignment`: a folder that students can just open, or a refusal."""

import re
from importlib import metadata
from pathlib import Path
from typing import Any

import course_utils
from course_utils.authoring.leaks import faults_of_release
from course_utils.classroom import store
from course_utils.classroom.course import Course, select
from course_utils.classroom.gradebook import Book, open_gradebook
from course_utils.classroom.source import load_assignment
from course_utils.model import syntax
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError
from course_utils.model.files import Files, read_folder

_PACKAGE = Path(course_utils.__file__).parent
_ALWAYS_NEEDED = ("jupyterlab", "matplotlib", "numpy", "pytest", "scipy")


def generate_assignment(course: Course, converter: Any) -> None:
    for name in course.assignments(course.directory.assignment_id):
        assignment = load_assignment(course, name)
        files = release_files(assignment)
        if faults := list(find_faults(assignment, files)):
            raise GradingError("\n  ".join([f"The release of {name} is refused:", *faults]))
        if not converter.no_database:
            with open_gradebook(course) as gradebook:
                if not (
                    converter.create_assignment or name in {a.name for a in gradebook.assignments}
                ):
                    raise GradingError(f"The gradebook has no assignment {name}.")
                Book(gradebook, assignment)
        chosen = select(list(assignment.notebooks), course.directory.notebook_id)
        for other in assignment.notebooks.keys() - set(chosen):
            del files[f"{other}.ipynb"]
        folder = course.folder("release", name)
        present = read_folder(folder, ["*.pyc"], limited=False) if folder.is_dir() else {}
        whole = len(chosen) == len(assignment.notebooks)
        if present == files or (not whole and files.items() <= present.items()):
            course.log.info("%s is up to date.", folder)
        elif converter.force or not all(f"{notebook}.ipynb" in present for notebook in chosen):
            with store.replacing(folder, files, converter.permissions, only=whole):
                course.log.info("Writing %s", folder)
        else:
            course.log.warning("%s differs from its source. Add --force to replace it.", folder)


def release_files(assignment: Assignment) -> Files:
    """The notebooks and their files, with the students' half of this package."""
    files = {f"{name}.ipynb": master.release for name, master in assignment.notebooks.items()}
    files |= assignment.files
    uses_lab = any(re.search(rb"course_utils(\.| import )lab", data) for data in files.values())
    bundle = {"course_utils/__init__.py": (_PACKAGE / "__init__.py").read_bytes()}
    for part in ("checks", "lab") if uses_lab else ("checks",):
        for name, data in read_folder(_PACKAGE / part, ["*.pyc"], limited=False).items():
            bundle[f"course_utils/{part}/{name}"] = data
    requirements = "".join(f"{name}=={metadata.version(name)}\n" for name in _ALWAYS_NEEDED)
    return (
        {"README.md": _readme(assignment), "requirements.txt": requirements.encode()}
        | files
        | bundle
    )


def _readme(assignment: Assignment) -> bytes:
    budgets = []
    for name, master in assignment.notebooks.items():
        budget = master.budget
        longest = max((cell.seconds for cell in master.cells), default=0)
        more = f" (some up to {longest:g})" if longest > budget.cell_seconds else ""
        budgets.append(
            f"| `{name}.ipynb` | {budget.cell_seconds:g}{more} | {budget.notebook_seconds:g} "
            f"| {budget.memory_mb} |"
        )
    template = Path(__file__).with_name("release_readme.md").read_text("utf-8")
    first = next(iter(assignment.notebooks))
    return template.format(
        name=assignment.name, notebook=first, budgets="\n".join(budgets)
    ).encode()


def find_faults(assignment: Assignment, release: Files) -> list[str]:
    faults = list(faults_of_release(assignment, release))
    sources = {False: [assignment.files.get("checks.py", b"")], True: []}
    sources[True] += [
        data for name, data in assignment.staff.items() if name.startswith("staff/hidden")
    ]
    known = {
        (name, hidden)
        for hidden, files in sources.items()
        for data in files
        for name in syntax.defined(data.decode(errors="replace"))
    }
    for master in assignment.notebooks.values():
        for cell in master.cells:
            for name, hidden in sorted(set(cell.checks or ()) - known):
                where = "staff/hidden*.py" if hidden else "checks.py"
                faults.append(
                    f"{cell.name} names {name}, but {where} does not define it or does not parse."
                )
            if "check_hidden(" in cell.released:
                faults.append(f"{cell.name} calls check_hidden outside a hidden test region.")
    return faults
