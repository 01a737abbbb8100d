"""A folder's files as plain data, so that they can be digested and sent to another machine."""

import fnmatch
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from course_utils.model.errors import Unreadable
from course_utils.model.results import RESULT_SUFFIX

Files = dict[str, bytes]  # by relative POSIX path
MAX_SUBMISSION_MB = 256
MAX_FILES = 5_000
CLUTTER = (".git", "__MACOSX", "._*", ".DS_Store", ".ipynb_checkpoints", "__pycache__")


def read_folder(folder: Path, ignore: Sequence[str], limited: bool = True) -> Files:
    """A folder's files. A student's links are not followed: they could point at the solutions."""
    files: Files = {}
    size = entries = 0
    pending = [folder]
    while pending:
        for entry in sorted(os.scandir(pending.pop()), key=lambda entry: entry.name):
            path = Path(entry)
            if any(fnmatch.fnmatch(entry.name, pattern) for pattern in (*ignore, *CLUTTER)):
                continue
            is_file = entry.is_file(follow_symlinks=not limited)
            entries += 1
            size += entry.stat().st_size if is_file else 0
            if limited and (entries > MAX_FILES or size > MAX_SUBMISSION_MB * 2**20):
                raise Unreadable(
                    f"the submission is over the limit of {MAX_FILES:,} files "
                    f"or {MAX_SUBMISSION_MB} MB",
                    "too_large",
                )
            if is_file:
                files[path.relative_to(folder).as_posix()] = path.read_bytes()
            elif entry.is_dir(follow_symlinks=False) and not (path / "pyvenv.cfg").exists():
                pending.append(path)
    return dict(sorted(files.items()))


def write_folder(folder: Path, files: Files) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        if data.startswith((b"#!", b"\x7fELF")):  # modes do not travel with a job
            (folder / name).chmod(0o755)


def overlay(under: Files, over: Files) -> Files:
    """Both sets of files, less those of `under` that are in the way of one of `over`."""
    folders = {str(folder) for name in over for folder in PurePosixPath(name).parents}
    taken = folders | over.keys()
    return {
        name: data
        for name, data in under.items()
        if name not in taken and over.keys().isdisjoint(map(str, PurePosixPath(name).parents))
    } | over


def is_notebook(path: str) -> bool:
    """Browsers and mail programs add endings of their own."""
    return path.lower().removesuffix(".txt").removesuffix(".json").endswith(".ipynb")


def supporting(files: Files) -> Files:
    """Those of a student's files that may stand beside the grader's own in autograded/."""
    return {
        name: data
        for name, data in files.items()
        if not (is_notebook(name) or name.endswith(RESULT_SUFFIX) or name.startswith("."))
    }
