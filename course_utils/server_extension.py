"""Adds the marking desk to JupyterLab. The wheel has every Jupyter Server load this module."""

from pathlib import Path
from typing import Any

from course_utils.guard import find_course
lazy from course_utils.desk.handlers import add_desk


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    """A server that was not started in a course of this grader is left as it is."""
    if root := find_course(Path.cwd()) or find_course(Path(server.root_dir)):
        add_desk(server.web_app, root)
        server.log.info("The marking desk for %s is at %sdesk/", root, server.base_url)
