"""Digests of what can move a mark in an assignment's source, and in the data that it reads.

They come from the files themselves, so that no upgrade or command-line option changes them.
"""

import fnmatch
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from course_utils.classroom.course import Course
from course_utils.classroom.source.files import BANKS, notebook_paths
from course_utils.model.files import CLUTTER
from course_utils.model.fingerprint import digest

MAX_HASHED_MB = 256  # past this, a folder's files are compared by size and date
_MOVES_NO_MARK = ("README*", "requirements.txt", BANKS, "*.ipynb")


def source_digests(course: Course, assignment: str) -> dict[str, str]:
    """By notebook. Each takes in those before it, which run first and may leave it files."""
    folder = course.folder("source", assignment)
    ignore = [*set(course.ignore) - {"staff"}, *_MOVES_NO_MARK]
    so_far = _tree_digest(folder, lambda path: _matches(path, ignore))
    digests = {}
    for path in notebook_paths(course, assignment):
        so_far = digests[path.stem] = digest(so_far, _notebook_digest(path))
    return digests


def outside_paths(course: Course, assignment: str) -> list[str]:
    """What the assignment uses from outside its folder. Paths in the course are relative to it."""
    paths = [*course.readable(), *wrapping_notebooks(course)]
    if not (course.folder("source", assignment) / "autotests.yml").exists():
        paths.append(course.root / "autotests.yml")
    return [str(p.relative_to(course.root) if course.root in p.parents else p) for p in paths]


def wrapping_notebooks(course: Course) -> list[Path]:
    settings = course.app.config.get("IncludeHeaderFooter", {})
    return [course.root / settings[end] for end in ("header", "footer") if settings.get(end)]


def outside_digest(course: Course, name: str) -> str:
    path = course.root / name
    if path.suffix == ".ipynb":
        return _notebook_digest(path)
    private = {os.path.realpath(place) for place in course.private()}

    def is_no_data(inner: Path) -> bool:
        is_environment = any(os.path.exists(inner / sign) for sign in ("pyvenv.cfg", "conda-meta"))
        return is_environment or os.path.realpath(inner) in private

    return "" if is_no_data(path) else _tree_digest(path, is_no_data)


def _notebook_digest(path: Path) -> str:
    """Leaves out prose, outputs, and the metadata that editors add."""
    try:
        notebook = json.loads(path.read_bytes())
        cells = [essentials(cell) for cell in notebook["cells"]]
        kernel = notebook["metadata"].get("kernelspec", {}).get("name")
        return digest(json.dumps([list(filter(None, cells)), kernel, _budget(notebook)]))
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return "unreadable"


def essentials(cell: dict[str, Any]) -> dict[str, Any]:
    """What of a notebook's cell can move a mark. It is empty for prose."""
    settings = cell["metadata"].get("nbgrader", {})
    roles = [role for role in ("grade", "solution", "task") if settings.get(role)]
    found: dict[str, Any] = {}
    if roles:
        found |= {"name": settings.get("grade_id"), "roles": roles}
    if "grade" in roles or "task" in roles:
        found["points"] = float(settings.get("points", 0))
    if cell["cell_type"] == "code" and "".join(cell["source"]).strip():
        found["code"] = "".join(cell["source"]).strip()
        found["settings"] = [_budget(cell), sorted(cell["metadata"].get("tags", ()))]
    return found


def _budget(node: dict[str, Any]) -> list[Any]:
    return sorted(node["metadata"].get("course", {}).items())


def _tree_digest(top: Path, skip: Callable[[Path], bool]) -> str:
    found = stamps(_files(top, skip, set()))
    return digest([(os.fsencode(path.relative_to(top)), stamp) for path, stamp in found.items()])


def stamps(paths: Iterable[Path]) -> dict[Path, str]:
    """For each file, a text that changes when it does."""
    files = {path: path.stat() for path in paths}
    if sum(info.st_size for info in files.values()) <= MAX_HASHED_MB * 2**20:
        return {path: _file_digest(path) for path in files}
    return {path: f"{info.st_size} {info.st_mtime_ns}" for path, info in files.items()}


def _files(path: Path, skip: Callable[[Path], bool], visited: set[str]) -> Iterator[Path]:
    """The instructor's links are followed."""
    if os.path.isfile(path):
        yield path
    elif os.path.realpath(path) not in visited:
        visited.add(os.path.realpath(path))
        with suppress(OSError):
            for inner in sorted(path.iterdir()):
                if not (_matches(inner, CLUTTER) or skip(inner)):
                    yield from _files(inner, skip, visited)


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatch(path.name, pattern) for pattern in patterns)


def _file_digest(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return "unreadable"
