"""What every page of the formgrader gains: escaped ids, and our scripts and styles."""

import functools
import html
import re
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from course_utils.reports.formgrader.request import course_of

_SIDEBAR = re.compile(r'<ul class="nav nav-pills nav-stacked">.*?(?=</ul>)', re.DOTALL)
_DESK = '<li role="presentation"><a href="{}/desk/" target="_blank">Marking desk</a></li>'


def with_our_additions(stock_render: Any) -> Any:
    def render(handler: Any, name: str, **values: Any) -> str:
        values |= {key: _as_address(values[key]) for key in values if key.endswith("_id")}
        if "resources" in values:
            values["resources"] = escaped(values["resources"])
        page: str = stock_render(handler, name, **values)
        if "error_code" not in values and course_of(handler):
            link = _DESK.format(html.escape(handler.base_url))
            page = _SIDEBAR.sub(lambda sidebar: sidebar[0] + link, page, count=1)
        return page.replace("</head>", f"{additions('lists.js')}</head>", 1)

    return render


@functools.cache
def additions(script: str) -> str:
    """For the head of a page that needs this script."""
    static = files(__package__) / "static"
    sheets = [files("course_utils.reports") / "templates/maths.css", static / "formgrader.css"]
    scripts = [static / name for name in ("dialogues.js", "outbox.js", script)]
    style = "".join(path.read_text("utf-8") for path in sheets)
    code = "".join(path.read_text("utf-8") for path in scripts)
    return f'<meta charset="utf-8"><style>{style}</style><script>{code}</script>'


def sandbox(handler: Any, path: str) -> None:
    """A student's own HTML or SVG file is served from the formgrader's address."""
    handler.set_header("Content-Security-Policy", "sandbox; default-src 'none'")


def _as_address(name: str) -> str:
    """The templates put an id unescaped into HTML, script and addresses. This suits all three."""
    return re.sub(r'[<>"&\\%#?\x00-\x1f]', lambda match: quote(match[0]), name)


def escaped(resources: dict[str, Any]) -> dict[str, Any]:
    theirs = ("student", "first_name", "last_name", "notebook_path", "filename")
    return resources | {key: html.escape(resources[key]) for key in theirs if resources.get(key)}
