"""The desk's addresses on a Jupyter Server, which checks the token and the XSRF cookie."""

import asyncio
import html
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import msgspec
from jupyter_server.auth import PasswordIdentityProvider, authorized
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from sqlalchemy.exc import OperationalError
from tornado import web

from course_utils.classroom.course import Course
from course_utils.classroom.internals import explain_failure
from course_utils.classroom.records.history import user_name
from course_utils.desk.addresses import Addresses
from course_utils.desk.desk import Desk
from course_utils.desk.requests import Refused
from course_utils.model.errors import GradingError
from course_utils.model.fingerprint import digest
lazy from course_utils.reports.class_report import report_page
lazy from course_utils.reports.feedback import feedback_page

_STATIC = Path(__file__).parent / "static"
_PASSING = (GradingError, OSError, OperationalError)  # someone can put these right
_POLICY = (
    "default-src 'none'; script-src 'nonce-{}' 'strict-dynamic'; style-src 'self'; "
    "style-src-attr 'unsafe-inline'; img-src data:; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'self'"
)


def add_desk(application: Any, root: Path) -> None:
    base = f"{application.settings['base_url']}desk"
    shared = {"desk": Desk(root), "worker": ThreadPoolExecutor(1, "desk")}
    routes = [
        (base, web.RedirectHandler, {"url": f"{base}/"}),
        (f"{base}/(?:in/.*)?", _Shell, shared),
        (f"{base}/api/([a-z]+)", _Call, shared),
        (f"{base}/pages/([^/]+)/report", _Page, shared),
        (f"{base}/pages/([^/]+)/feedback/([^/]+)/([^/]+)", _Page, shared),
        (f"{base}/static/(maths.css)", _Static, {"path": _maths_folder()}),
        (f"{base}/static/(.*)", _Static, {"path": str(_STATIC)}),
    ]
    application.add_handlers(".*$", routes)


def _maths_folder() -> str:
    return str(files("course_utils.reports") / "templates")


class _Static(JupyterHandler, web.StaticFileHandler):
    @web.authenticated
    async def get(self, path: str, include_body: bool = True) -> None:  # type: ignore[override]
        await super().get(path, include_body)

    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "no-cache")


class _Handler(JupyterHandler):
    auth_resource = "desk"

    def initialize(self, desk: Desk, worker: ThreadPoolExecutor) -> None:
        self.desk, self._worker = desk, worker
        self.set_header("Cache-Control", "no-store")
        self.set_header("Referrer-Policy", "same-origin")

    @property
    def known_name(self) -> str:
        """A token or password tells nobody apart, but JupyterHub does."""
        is_shared = isinstance(self.identity_provider, PasswordIdentityProvider)
        return "" if is_shared else str(self.current_user.username)

    def course(self) -> Course:
        try:
            return self.desk.open()
        except (RuntimeError, SystemExit) as error:  # the guard has found the settings broken
            raise GradingError(str(error)) from None

    async def in_turn(self, function: Callable[..., Any], *args: Any) -> Any:
        """The desk does one thing at a time, while the server goes on answering."""
        return await asyncio.wrap_future(self._worker.submit(function, *args))


class _Shell(_Handler):
    """The one page of the desk. Its script draws the screen that the address names."""

    @web.authenticated
    @authorized
    def get(self) -> None:
        nonce = secrets.token_hex(16)
        self.set_header("Content-Security-Policy", _POLICY.format(nonce))
        values = {
            "nonce": nonce,
            "base": f"{self.base_url}desk/",
            "xsrf": self.xsrf_token.decode(),
            "course": digest(str(self.desk.root))[:12],
            "known_name": self.known_name,
            "login_name": user_name(),
        }
        self.finish(_filled("shell.html", **values))


class _Call(_Handler, APIHandler):
    @web.authenticated
    @authorized
    async def post(self, name: str) -> None:
        try:
            arguments = self.course(), name, self.request.body, self.known_name
            reply = await self.in_turn(self.desk.call, *arguments)
        except Refused as error:
            self.set_status(400)
            reply = {"message": str(error), "refused": True}
        except _PASSING as error:
            self.set_status(409)  # the browser tries again, and Jupyter would log each 5xx
            reply = {"message": explain_failure(error)}
        self.finish(msgspec.json.encode(reply))


class _Page(_Handler):
    """The report or a feedback page, made afresh. It carries its own content security policy."""

    @web.authenticated
    @authorized
    async def get(self, assignment: str, alias: str = "", notebook: str = "") -> None:
        links = Addresses(f"{self.base_url}desk/", assignment)
        try:
            page = await self._make(links, alias, notebook)
        except (Refused, *_PASSING) as error:
            self.set_status(404 if isinstance(error, Refused) else 409)
            page = _filled("no_page.html", message=str(error), back=links.desk(), base=links.base)
        self.finish(page.encode(errors="replace"))

    async def _make(self, links: Addresses, alias: str, notebook: str) -> str:
        """In a thread of its own, so that no save waits for a long report."""
        course, name = self.course(), links.assignment
        pile = await self.in_turn(self.desk.pile, course, name)
        if not alias:
            return await asyncio.to_thread(report_page, course, name, links)
        student = (await self.in_turn(pile.standing, alias)).student
        return await asyncio.to_thread(feedback_page, course, name, student, notebook, links)


def _filled(template: str, **values: str) -> str:
    page = Template((_STATIC.parent / template).read_text("utf-8"))
    return page.substitute({name: html.escape(text) for name, text in values.items()})
