"""Running nbgrader's release preprocessors on one notebook, as the course configures them."""

import contextlib
import copy
import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import (
    ClearHiddenTests,
    ClearMarkScheme,
    ClearSolutions,
    IncludeHeaderFooter,
    InstantiateTests,
    SaveCells,
)
from traitlets.utils.importstring import import_item

from course_utils.classroom.course import Course
from course_utils.classroom.source.remnants import remove_remnants
from course_utils.model.markers import Region


@dataclass
class Stages:
    """One notebook on its way through `generate_assignment`."""

    written: dict[str, str]  # each cell's source as the instructor wrote it, by cell id
    with_tests: dict[str, Any]  # each cell at the point where nbgrader stores it
    released: Any


def step_classes(entries: list[Any]) -> list[type]:
    """A list of preprocessors may hold classes, their dotted names, and instances."""
    return [step if isinstance(step, type) else type(step) for step in map(_imported, entries)]


def _imported(entry: Any) -> Any:
    return import_item(entry) if isinstance(entry, str) else entry


def release_steps(course: Course) -> list[Any]:
    """The preprocessors that make a release, with their settings."""
    converter = GenerateAssignment(coursedir=course.directory, parent=course.app)
    steps = []
    for step in map(_imported, converter.preprocessors):
        if isinstance(step, type):
            step = step(parent=converter)
        if getattr(step, "enabled", True) or isinstance(step, SaveCells):
            steps.append(step)
    return steps


def stripped_regions(course: Course) -> list[Region]:
    """The kinds of region that a release is cleared of, with the course's own delimiters."""
    regions = []
    for step in release_steps(course):
        if isinstance(step, ClearSolutions):
            regions.append(Region(step.begin_solution_delimeter, step.end_solution_delimeter))
        elif isinstance(step, ClearHiddenTests):
            regions.append(Region(step.begin_test_delimeter, step.end_test_delimeter))
        elif isinstance(step, ClearMarkScheme):
            regions.append(Region(step.begin_mark_scheme_delimeter, step.end_mark_scheme_delimeter))
    return regions


def preprocess(course: Course, assignment: str, path: Path) -> Stages:
    notebook = nbformat.v4.to_notebook_json(json.loads(path.read_bytes()))
    notebook.nbformat_minor = 5
    stages = Stages({}, {}, notebook)
    names = {"assignment": assignment, "notebook": path.stem, "student": "."}
    resources = {
        "metadata": {"name": path.stem, "path": str(path.parent)},
        "nbgrader": names | {"db_url": course.directory.db_url},
    }
    steps = release_steps(course)
    stored_at = _storing_point(steps)
    with contextlib.chdir(course.root):
        for step in steps:
            _number_cells(stages)
            if step is stored_at:
                stages.with_tests = {cell.id: copy.deepcopy(cell) for cell in stages.released.cells}
            if isinstance(step, ClearMarkScheme):
                step.check_attachment_leakage = False  # we remove what it would refuse
            if _has_autotests(step, stages.released):
                with _stand_in(course.root, path.parent) as folder:
                    elsewhere = resources | {"metadata": {"name": path.stem, "path": str(folder)}}
                    stages.released, _ = step(stages.released, elsewhere)
            elif isinstance(step, IncludeHeaderFooter):
                _add_header_and_footer(step, stages, resources)
            elif not isinstance(step, SaveCells):  # `Book` stores the cells, for grading as well
                stages.released, resources = step(stages.released, resources)
    _number_cells(stages)
    remove_remnants(stages.released, stages.written)
    return stages


def _storing_point(steps: list[Any]) -> Any:
    """The step before which the cells are as they are to be graded, with their hidden tests."""
    for kinds in (SaveCells, (ClearHiddenTests, ClearMarkScheme)):
        for step in steps:
            if isinstance(step, kinds):
                return step
    return None


def _add_header_and_footer(step: Any, stages: Stages, resources: Any) -> None:
    """An added cell gives up an id that the notebook uses, or that nbformat drew at random."""
    own = {id(cell) for cell in stages.released.cells}
    stages.released, _ = step(stages.released, resources)
    saved = "".join(Path(file).read_text("utf-8") for file in (step.header, step.footer) if file)
    for cell in stages.released.cells:
        is_added = id(cell) not in own and "id" in cell
        if is_added and (cell.id in stages.written or f'"{cell.id}"' not in saved):
            del cell["id"]


def _has_autotests(step: Any, notebook: Any) -> bool:
    if not isinstance(step, InstantiateTests):
        return False
    return any(step.autotest_delimiter in cell.source for cell in notebook.cells)


@contextlib.contextmanager
def _stand_in(root: Path, folder: Path) -> Iterator[Path]:
    """A copy of the folder, for autotests run the solution, and it must not write in source/.

    Links beside the copy and its parents keep paths such as ../../data working.
    """
    with tempfile.TemporaryDirectory(prefix="autotests-") as temporary:
        real = root if folder.is_relative_to(root) else folder.parent
        mirror = Path(temporary)
        for part in folder.relative_to(real).parts:
            mirror.mkdir(exist_ok=True)
            for neighbour in real.iterdir():
                if neighbour.name != part:
                    (mirror / neighbour.name).symlink_to(neighbour)
            real, mirror = real / part, mirror / part
        shutil.copytree(folder, mirror, symlinks=True, copy_function=shutil.copyfile)
        mirror.chmod(0o700)
        for link in filter(Path.is_symlink, list(mirror.rglob("*"))):  # linked data may be large
            link.unlink()
            link.symlink_to((folder / link.relative_to(mirror)).resolve())
        yield mirror


def _number_cells(stages: Stages) -> None:
    seen = set()
    for number, cell in enumerate(stages.released.cells):
        if "id" not in cell or cell.id in seen:
            cell.id = f"cell-{number}-of-{len(stages.released.cells)}"
        seen.add(cell.id)
        stages.written.setdefault(cell.id, cell.source)


def to_bytes(notebook: Any) -> bytes:
    return f"{nbformat.v4.writes_json(notebook)}\n".encode()
