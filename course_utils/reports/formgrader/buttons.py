"""The buttons that need the course's lock. Each runs its command in a process of its own.

Stock runs them in the server's only thread, which then answers nobody until they end.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
from typing import Any

from nbgrader.server_extensions.formgrader import apihandlers
from tornado import web

from course_utils.classroom.course import Course
from course_utils.reports.formgrader import summary
from course_utils.reports.formgrader.request import course_of

COMMANDS = {
    apihandlers.AssignHandler: ["generate_assignment", "--force"],
    apihandlers.AutogradeHandler: ["autograde", "--force"],
    apihandlers.GenerateFeedbackHandler: ["generate_feedback"],
    apihandlers.GenerateAllFeedbackHandler: ["generate_feedback"],
    apihandlers.ReleaseFeedbackHandler: ["release_feedback"],
    apihandlers.ReleaseAllFeedbackHandler: ["release_feedback"],
}
_LOG_PREFIX = re.compile(r"^\[\w+ \| (?:INFO\] )?", re.MULTILINE)


def in_another_process(stock_post: Any, command: list[str]) -> Any:
    @web.authenticated
    async def post(handler: Any, assignment: str, student: str | None = None) -> None:
        course = None if handler.settings["nbgrader_bad_setup"] else course_of(handler)
        if course is None:
            stock_post(handler, *handler.path_args)
            return
        arguments = [*command, f"--assignment={assignment}", *_same_course(course)]
        if student is not None:
            arguments.append(f"--CourseDirectory.student_id={student}")
        done = await asyncio.to_thread(_run, arguments, _folder_of_config(handler))
        log = _LOG_PREFIX.sub(lambda start: "" if "INFO" in start[0] else "[", done.stdout)
        if student is not None and command[0] == "autograde":
            log = f"{summary.look_up(course, assignment, student)}\n\n{log}"
        handler.write(json.dumps({"success": done.returncode == 0, "log": log}))

    return post


def _same_course(course: Course) -> list[str]:
    """These may have been given to Jupyter, rather than in nbgrader_config.py."""
    names = ("root", "course_id", "db_url")
    return [f"--CourseDirectory.{name}={getattr(course.directory, name)}" for name in names]


def _folder_of_config(handler: Any) -> str:
    formgrader = handler.settings["nbgrader_formgrader"]
    return os.getcwd() if formgrader.load_cwd_config else formgrader.config_dir


def _run(arguments: list[str], folder: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-P", "-m", "nbgrader", *arguments],
        cwd=folder,
        env=os.environ | {"TQDM_DISABLE": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
