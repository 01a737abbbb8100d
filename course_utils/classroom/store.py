"""A student's folder in autograded/ or feedback/. Files are replaced whole or not at all."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from course_utils.classroom.course import Course
from course_utils.model.errors import GradingError
from course_utils.model.files import Files
from course_utils.model.migrations import migrated
from course_utils.model.results import RESULT_FORMAT, RESULT_SUFFIX, Result

_STAGING = ".writing-"
_MEMORY = ".{}.run"  # no file of a student's that starts with a dot is copied here
_decoder = msgspec.json.Decoder(Result)


def load_results(course: Course, assignment: str, student: str) -> dict[str, Result]:
    """By notebook. A damaged result counts as none, so that it is graded again."""
    folder, results = course.folder("autograded", assignment, student), {}
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        for name in os.listdir(folder):
            if name.endswith(RESULT_SUFFIX):
                with suppress(msgspec.DecodeError, UnicodeDecodeError, KeyError, TypeError):
                    results[name.removesuffix(RESULT_SUFFIX)] = _read_result(folder / name)
    return results


def _read_result(path: Path) -> Result:
    data = path.read_bytes()
    with suppress(msgspec.ValidationError):
        result = _decoder.decode(data)
        if result.format == RESULT_FORMAT:
            return result
    stored = msgspec.json.decode(data, type=dict)
    if stored.get("format", 0) > RESULT_FORMAT:
        raise GradingError(f"{path} was written by a newer version of this grader.")
    return msgspec.convert(migrated(stored), Result)


def result_files(results: dict[str, Result]) -> Files:
    return {name + RESULT_SUFFIX: msgspec.json.encode(result) for name, result in results.items()}


def load_memories(folder: Path, notebooks: Iterable[str]) -> dict[str, bytes]:
    """What was remembered of each notebook's run, as `memory_files` stored it."""
    paths = {name: folder / _MEMORY.format(name) for name in notebooks}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}


def memory_files(memories: dict[str, bytes]) -> Files:
    return {_MEMORY.format(name): memory for name, memory in memories.items()}


@contextmanager
def replacing(folder: Path, files: Files, permissions: int, only: bool = False) -> Iterator[None]:
    """Write the files aside, and put them in place, in order, if the body succeeds.

    With `only`, the folder's other files then go. `permissions` is as nbgrader gives it: 644.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(f"{_STAGING}*"):
        shutil.rmtree(leftover)
    mode, targets = int(str(permissions), 8), {folder / name for name in files}
    new = {name: data for name, data in files.items() if not _holds(folder, name, data, mode)}
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as staging:
        staged = {folder / name: Path(staging, str(number)) for number, name in enumerate(new)}
        for path, data in zip(staged.values(), new.values(), strict=True):
            path.write_bytes(data)
            path.chmod(mode)
        yield
        needed = {parent for target in targets for parent in target.parents}
        for path in sorted(folder.rglob("*"), reverse=True):
            if not path.is_relative_to(staging):
                _clear(path, as_file=path in targets, as_folder=path in needed, keep=not only)
        for target, path in staged.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, target)
    if str(permissions)[-2] in "67":  # a course that its staff share through a group
        for path in (folder.parent, *(p for p in needed if p.is_relative_to(folder))):
            with suppress(PermissionError):
                path.chmod(path.stat().st_mode | 0o2770)


def _holds(folder: Path, name: str, data: bytes, mode: int) -> bool:
    """Is the file there already, with no link on the way? Replacing one waits for the disk."""
    path = folder / name
    with suppress(OSError):
        found = path.lstat()
        if (found.st_mode, found.st_size) == (stat.S_IFREG | mode, len(data)):
            return path.resolve() == folder.resolve() / name and path.read_bytes() == data
    return False


def _clear(path: Path, as_file: bool, as_folder: bool, keep: bool) -> None:
    if path.is_dir() and not path.is_symlink():
        if as_file or not (keep or as_folder):
            shutil.rmtree(path)
    elif as_folder or not (keep or as_file):
        path.unlink()
