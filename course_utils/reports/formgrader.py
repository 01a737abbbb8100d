"""Keeps students' script and code from running in nbgrader's formgrader with the TA's rights, and
makes its deadline editor refuse an unclear time.

nbgrader 0.9.6 has no settings for this, so `protect` replaces four members of its handlers.
"""

import functools
import html
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from markupsafe import Markup
from nbconvert import HTMLExporter
from nbgrader.server_extensions.formgrader import apihandlers, base, handlers
from tornado import web

from course_utils.classroom.exact_times import home_zone
from course_utils.model.times import UnclearTime, read_typed_time

_TEMPLATES = Path(__file__).parent / "templates"
_MATHJAX = re.compile(r"<!-- Load mathjax -->.*?<!-- End of mathjax configuration -->", re.DOTALL)
# The link opens the student's notebook in a kernel that has no sandbox.
_LIVE_LINK = re.compile(
    r'<a (class="name-\w+")[^>]* title="Open live notebook"[^>]*>(.*?)</a>', re.DOTALL
)
# Its list pages put a student's id into an error dialogue as HTML.
_DIALOGUES_AS_TEXT = """<script>
const stockModal = createModal;
createModal = (id, title, body, footer) =>
  stockModal(id, title, typeof body === "string" ? document.createTextNode(body) : body, footer);
</script>"""
# Its deadline editor would show a time that was refused as if it had been saved.
_SHOW_REFUSALS = """<script>
$(document).ajaxError((event, response) => {
  if (!response.responseJSON?.unclear_time) return;
  createModal("refused-modal", "Not saved", response.responseJSON.unclear_time)
    .on("hidden.bs.modal", () => location.reload());
});
</script>"""
# The formulas are MathML already, but the page waits for MathJax before it takes the focus.
_NO_MATHJAX = """<script>
var MathJax = {Hub: {Startup: {signal: {Interest: (listen) => setTimeout(listen, 0, "End")}}}};
</script>"""


@functools.cache
def protect() -> None:
    stock_render = base.BaseHandler.render

    def render(handler: Any, name: str, **values: Any) -> str:
        values |= {key: _as_address(values[key]) for key in values if key.endswith("_id")}
        if "resources" in values:
            values["resources"] = _escaped(values["resources"])
        page = stock_render(handler, name, **values)
        return str(page.replace("</head>", f"{_DIALOGUES_AS_TEXT}{_SHOW_REFUSALS}</head>", 1))

    base.BaseHandler.render = render
    base.BaseHandler.exporter = property(lambda h: _exporter(h.settings["nbgrader_exporter"]))
    handlers.SubmissionFilesHandler.set_extra_headers = _sandbox
    apihandlers.AssignmentHandler.put = _refusing_unclear_times(apihandlers.AssignmentHandler.put)


def _refusing_unclear_times(stock_put: Any) -> Any:
    @web.authenticated
    def put(handler: Any, assignment_id: str) -> None:
        form = handler.get_json_body()
        if local := form.get("duedate_notimezone"):
            zone = form.get("duedate_timezone") or ""
            try:
                read_typed_time(f"{local} {zone}", home_zone(handler.coursedir.config))
            except UnclearTime as why:
                handler.set_status(400)
                handler.write({"unclear_time": f"{why}."})
                return
        stock_put(handler, assignment_id)

    return put


def _sandbox(handler: Any, path: str) -> None:
    """A student's own HTML or SVG file is served from the formgrader's address."""
    handler.set_header("Content-Security-Policy", "sandbox; default-src 'none'")


def _as_address(name: str) -> str:
    """The templates put an id unescaped into HTML, script and addresses. This suits all three."""
    return re.sub(r'[<>"&\\%#?\x00-\x1f]', lambda match: quote(match[0]), name)


def _escaped(resources: dict[str, Any]) -> dict[str, Any]:
    theirs = ("student", "first_name", "last_name", "notebook_path", "filename")
    return resources | {key: html.escape(resources[key]) for key in theirs if resources.get(key)}


@functools.cache
def _exporter(stock: HTMLExporter) -> "_Exporter":
    done_already = dict.fromkeys(("markdown2html", "strip_files_prefix"), lambda text: text)
    return _Exporter(HTMLExporter(stock.config, filters=stock.filters | done_already))


class _Exporter:
    """Renders text and outputs as the feedback does, before the formgrader's template sees them."""

    def __init__(self, stock: HTMLExporter) -> None:
        self._stock = stock

    def from_filename(self, filename: str, resources: dict[str, Any]) -> tuple[str, Any]:
        from course_utils.reports import content

        renderer = content.Content(Path(filename).parent)
        notebook = nbformat.read(filename, as_version=4)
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
        page, resources = self._stock.from_notebook_node(notebook, _escaped(resources))
        page = _LIVE_LINK.sub(r"<span \1>\2</span>", page)
        style = "".join((_TEMPLATES / n).read_text() for n in ("maths.css", "formgrader.css"))
        return _MATHJAX.sub(lambda _: f"{_NO_MATHJAX}<style>{style}</style>", page, 1), resources
