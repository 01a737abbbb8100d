"""Stops nbgrader in a course of this grader whose nbgrader_config.py does not work.

nbgrader logs a broken config and carries on with stock settings, which would release staff/ and
run students' code without a sandbox. No line of that config can prevent this, so the wheel installs
a copy of this file as <prefix>/etc/jupyter/jupyter_config.py, which Jupyter reads first.

Every Jupyter program in the environment runs it, so it imports nothing of ours until it knows that
the course is ours. In any other course it only looks at a few files.
"""

import copy
import glob
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

CONFIG = "nbgrader_config.py"
SECTION = "CourseGuard"  # `configure` adds it to the config, as proof that it has run
# Files, and text in them, by which a course is known to be ours even if its config is gone.
_SIGNS = {
    CONFIG: b"course_utils.config",
    ".grading.lock": b"",
    ".gitignore": b".grading.lock",
    "source/*/checks.py": b"course_utils.checks",
    "source/*/staff/*.py": b"course_utils.checks",
}
# These hold students' files, and copies of course_utils that would be imported in place of ours.
_STUDENTS_FOLDERS = ("release", "submitted", "autograded", "feedback")


def install() -> None:
    from nbgrader.apps.baseapp import NbGrader
    from nbgrader.validator import Validator

    if "_load_config_files" in vars(NbGrader):
        return
    stock_load, stock_validate = NbGrader._load_config_files, Validator.validate

    def load(app: Any, name: str, path: Any = None, **options: Any) -> Iterator[Any]:
        # `nbgrader` reads the config again after its subcommand has, but without the options.
        course = None if app.subapp else _course_in_use(app)
        if course is None:
            return stock_load(name, path, **options)
        app.raise_config_file_errors = True
        return iter(_load_or_stop(app, course, stock_load(name, path, options["log"], True), path))

    def validate(validator: Any, filename: str) -> Any:
        course = find_course(Path(filename).absolute().parent)
        if course is None and not validator.config.get(SECTION):
            return stock_validate(validator, filename)
        from course_utils.grading.validate import sandboxed

        with sandboxed(validator, filename, course):
            return stock_validate(validator, filename)

    NbGrader._load_config_files = load
    Validator.validate = validate


def find_course(folder: Path) -> Path | None:
    """The course of this grader that the folder is, or lies in."""
    folder = folder.resolve()
    if course := _course_of_students_folder(folder):
        return course
    for candidate in (folder, *folder.parents):
        if _is_ours(candidate):
            return candidate
        if os.path.exists(candidate / CONFIG) or os.path.isdir(candidate / "source"):
            break  # someone else's course
    return None


def _course_of_students_folder(folder: Path) -> Path | None:
    for candidate in reversed((folder, *folder.parents)):
        if candidate.name in _STUDENTS_FOLDERS and _is_ours(candidate.parent):
            return candidate.parent
    return None


def _is_ours(folder: Path) -> bool:
    for pattern, text in _SIGNS.items():
        for name in glob.iglob(pattern, root_dir=folder):
            try:
                if not text or text in (folder / name).read_bytes():
                    return True
            except OSError:
                continue
    return False


def _root(app: Any) -> Path:
    """The folder that nbgrader takes for the course's, by what it has read so far."""
    if app.coursedir:
        return Path(app.coursedir.root).resolve()
    return Path(app.config.get("CourseDirectory", {}).get("root", ".")).resolve()


def _course_in_use(app: Any) -> Path | None:
    if course := _course_of_students_folder(Path.cwd()):
        app.raise_config_file_errors = True
        _stop_in_subfolder(Path.cwd(), course)
    return find_course(_root(app)) or find_course(Path.cwd())


def _load_or_stop(app: Any, course: Path, loading: Iterator[Any], path: Any) -> list[Any]:
    """`path` is the list of Jupyter's own config folders or, later, one folder that may be ours."""
    folder = Path(path).resolve() if isinstance(path, str) else None
    if folder == _root(app) and course in folder.parents:
        _stop_in_subfolder(folder, course)
    try:
        loaded = list(loading)
    except (Exception, SystemExit) as error:
        _stop(f"The course's settings cannot be read.\n{_describe(error)}")
    settings = copy.deepcopy(app.config)
    if settings.get(SECTION, {}).get("file") == str(course / CONFIG) and folder == course:
        del settings[SECTION]  # a server has read this file before, and it may have changed since
    for config, file in loaded:
        if config.get(SECTION):
            config[SECTION].file = str(Path(file).resolve())
        settings.merge(copy.deepcopy(config))
    settings.merge(copy.deepcopy(app.cli_config))
    if settings.get(SECTION):
        from course_utils.config import accept

        if mistake := accept(settings):
            _stop(mistake)
    elif folder == course:
        _stop(
            f"{course} is a course of the sandboxed grader, but its {CONFIG} is missing or does "
            "not set the grader up. It must start with these lines:\n"
            "    from course_utils.config import configure\n"
            "    configure(get_config())"
        )
    return loaded


def _describe(error: BaseException) -> str:
    cause = error.__cause__ if isinstance(error, SystemExit) and error.__cause__ else error
    frames = traceback.extract_tb(cause.__traceback__)
    places = [frame for frame in frames if frame.name == "<module>" and "config" in frame.filename]
    lines = traceback.format_list(places[:1]) + traceback.format_exception_only(cause)
    return "".join(lines).rstrip()


def _stop_in_subfolder(folder: Path, course: Path) -> NoReturn:
    _stop(f"{folder} is inside a course. Run the command in the course's own folder, {course}")


def _stop(why: str) -> NoReturn:
    message = f"Nothing was done. {why}"
    server = sys.modules.get("jupyter_server.serverapp")
    # `initialized()` would be true of any running Jupyter application, as they share a base class.
    if server and isinstance(server.ServerApp._instance, server.ServerApp):
        raise RuntimeError(message) from None  # fails the request; an exit would end the server
    raise SystemExit(message)


if "get_config" in globals() and "nbgrader.apps.baseapp" in sys.modules:
    install()
