"""One submission's page: its cells rendered as the feedback renders them, below its standing."""

import functools
import re
from pathlib import Path
from typing import Any

import nbformat
from markupsafe import Markup
from nbconvert import HTMLExporter

from course_utils.classroom.store import load_results
from course_utils.reports.formgrader import markup, summary
from course_utils.reports.formgrader.request import course_of
lazy from course_utils.reports import content
lazy from course_utils.reports.explanation import is_unread

_MATHJAX = re.compile(r"<!-- Load mathjax -->.*?<!-- End of mathjax configuration -->", re.DOTALL)
# The link opens the student's notebook in a kernel that has no sandbox.
_LIVE_LINK = re.compile(
    r'<a (class="name-\w+")[^>]* title="Open live notebook"[^>]*>(.*?)</a>', re.DOTALL
)
_BODY = '<div class="panel panel-default">'
_STANDING = Markup('<div id="standing" class="alert" role="status" data-status="{}">{}</div>')
_UNREAD = "There is nothing to show: the grader could not read or run what was handed in."


class Exporter:
    """Stands in for nbconvert's, for one request."""

    def __init__(self, handler: Any) -> None:
        self._stock = _without_markdown(handler.settings["nbgrader_exporter"])
        self._course = course_of(handler)

    def from_filename(self, filename: str, resources: dict[str, Any]) -> tuple[str, Any]:
        notebook, banner = nbformat.read(filename, as_version=4), ""
        if self._course:
            whose = self._course, resources["assignment_id"], resources["student"]
            found = summary.look_up(*whose, resources["notebook_id"])
            banner = str(_STANDING.format(found.status, str(found)))
            result = load_results(*whose).get(resources["notebook_id"])
            if result and is_unread(result):
                _remove_answers(notebook)
        _render_cells(notebook, Path(filename).parent)
        page, resources = self._stock.from_notebook_node(notebook, markup.escaped(resources))
        page = _LIVE_LINK.sub(r"<span \1>\2</span>", page).replace(_BODY, banner + _BODY, 1)
        page = _MATHJAX.sub("", page, count=1)
        return page.replace("</head>", f"{markup.additions('submission.js')}</head>", 1), resources


@functools.cache
def _without_markdown(stock: HTMLExporter) -> HTMLExporter:
    done_already = dict.fromkeys(("markdown2html", "strip_files_prefix"), lambda text: text)
    return HTMLExporter(stock.config, filters=stock.filters | done_already)


def _remove_answers(notebook: Any) -> None:
    """They are the release's stubs, which would pass for a student who answered nothing."""
    for cell in notebook.cells:
        if cell.metadata.get("nbgrader", {}).get("solution"):
            cell.cell_type, cell.source = "markdown", f"*{_UNREAD}*"
            cell.pop("outputs", None)
            cell.pop("execution_count", None)


def _render_cells(notebook: Any, folder: Path) -> None:
    """Before the formgrader's template sees them, since it filters nothing."""
    renderer = content.Content(folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            shown = ({"text/html": str(renderer.output(output))} for output in cell.outputs)
            cell.outputs = [nbformat.v4.new_output("display_data", data) for data in shown]
            continue
        if cell.cell_type == "markdown":
            text = renderer.markdown(cell.source, cell.pop("attachments", {}))
        else:
            text = content.plain(cell.source)
        if cell.metadata.get("course", {}).get("staff_only"):
            text = Markup('<div class="staff-only">{}</div>').format(text)
        cell.cell_type, cell.source = "markdown", str(text)
