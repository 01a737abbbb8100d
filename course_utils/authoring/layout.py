"""A new course folder, made from the assignments that this package ships."""

import shutil
import subprocess
import sys
from pathlib import Path

import course_utils
from course_utils.model.errors import GradingError

_PACKAGE = Path(course_utils.__file__).parent
_PRIVATE = "submitted/ autograded/ feedback/ reports/ gradebook.db* grades.csv .grading.lock*"
_PRIVATE += " gradebook-history.jsonl totals.csv"


def lay_out(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise GradingError(f"{folder} is not empty. Name a new or an empty folder.")
    shipped = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parent
    clutter = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(shipped / "source", folder / "source", ignore=clutter)
    shutil.copyfile(shipped / "nbgrader_config.py", folder / "nbgrader_config.py")
    (folder / "submitted").mkdir()
    (folder / ".gitignore").write_text("".join(f"/{name}\n" for name in _PRIVATE.split()))


def nbgrader(folder: Path, *arguments: str) -> None:
    """Run nbgrader's own command on that folder, whatever course the user's settings name."""
    root = folder.resolve()
    here = [f"--course-dir={root}", f"--db=sqlite:///{root / 'gradebook.db'}"]
    if subprocess.run([sys.executable, "-m", "nbgrader", *arguments, *here], cwd=root).returncode:
        raise GradingError(f"`nbgrader {' '.join(arguments)}` failed in {folder}.")
