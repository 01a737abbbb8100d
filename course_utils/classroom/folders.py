"""Which students and assignments have folders, under any `directory_structure` of nbgrader's."""

import functools
import glob
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nbgrader.coursedir import CourseDirectory

_GAP = "\0"
# Folders among the students' that Jupyter, git and `course import` make.
_NOT_STUDENTS = {".ipynb_checkpoints", ".git", ".importing", ".replaced"}


class Folders:
    def __init__(self, directory: CourseDirectory) -> None:
        self._directory = directory
        self.path = functools.lru_cache(32)(self._path)  # a student's are asked for several times

    def _path(self, step: str, assignment: str, student: str = ".") -> Path:
        """`step` is source, release, submitted, autograded or feedback."""
        name = getattr(self._directory, f"{step}_directory")
        return Path(self._directory.format_path(name, student, assignment))

    def everywhere(self, step: str, pattern: str) -> Iterator[str]:
        """The files that match, of any student and any assignment."""
        folders = glob.escape(str(self.path(step, _GAP, _GAP))).replace(_GAP, "*")
        return glob.iglob(os.path.join(folders, pattern))

    def assignments(self) -> list[str]:
        """Those that have a notebook in source/."""
        names = _names_for_gap(self.path("source", _GAP))
        return [
            name
            for name in names
            if not name.startswith(".") and any(self.path("source", name).glob("*.ipynb"))
        ]

    def students(self, step: str, assignment: str) -> dict[str, str]:
        """Everyone who has a folder there, with why it cannot be used; that is empty if it can."""
        template = self.path(step, assignment, _GAP)
        first = len(_up_to_gap(self.path(step, _GAP, _GAP)).parts)
        levels = [str(Path(*template.parts[:n])) for n in range(first, len(template.parts) + 1)]
        found = {}
        for name in _names_for_gap(template):
            if name not in _NOT_STUDENTS:
                problem = _inspect([level.replace(_GAP, name) for level in levels], step)
                if problem is not None:
                    found[as_text(name)] = problem or _fault_of_id(name)
        return found

    def misplaced(self, assignment: str, placed: set[str]) -> dict[str, str]:
        """Other students whose work is named for the assignment, with where it has to go."""
        template = self.path("submitted", assignment, _GAP)
        found = {}
        for name in _names_for_gap(template.parent):
            if as_text(name) in placed or name in _NOT_STUDENTS:
                continue
            folder = self.path("submitted", assignment, name)
            for entry in _listed(folder.parent):
                if Path(entry).stem.casefold() == assignment.casefold():
                    advice = f"move {folder.parent / entry} to the folder {folder}"
                    found[as_text(name)] = as_text(advice)
        return found


def as_text(name: str) -> str:
    """A file's name need not be UTF-8, but all that is stored or shown must be."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _fault_of_id(name: str) -> str:
    if name.startswith("."):
        return "its id starts with a dot, which hides the folder from nbgrader; rename the folder"
    if as_text(name) != name:
        return "its folder's name is not UTF-8; rename the folder"
    return ""


def _inspect(levels: list[str], step: str) -> str | None:
    """None if the last of these nested paths is no folder, and otherwise what is wrong with it."""
    try:
        for path in levels:
            mode = os.lstat(path).st_mode
            # A student's link could lead to the solutions, or to a classmate's work.
            if stat.S_ISLNK(mode) and step == "submitted":
                leads_to_work = os.path.lexists(levels[-1]) or not os.path.exists(path)
                return (
                    as_text(f"{path} is a link; put the work itself there")
                    if leads_to_work
                    else None
                )
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        return as_text(f"its folder cannot be read ({error})")
    return "" if os.path.isdir(levels[-1]) else None


def _up_to_gap(template: Path) -> Path:
    """The template as far as its first gap, and the rest of that folder's name."""
    head, gap, tail = str(template).partition(_GAP)
    return Path(head + gap + tail.partition(os.sep)[0])


def _names_for_gap(template: Path) -> list[str]:
    """The names that exist at the level of the template's gap."""
    level = _up_to_gap(template)
    prefix, gap, suffix = level.name.partition(_GAP)
    if not gap or not level.parent.is_dir():
        return []
    return [
        name[len(prefix) : len(name) - len(suffix)]
        for name in sorted(os.listdir(level.parent))
        if name.startswith(prefix) and name[len(prefix) + 1 :].endswith(suffix)
    ]


def _listed(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []
