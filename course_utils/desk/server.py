"""The Jupyter Server that `course mark` starts. It has the desk, and no kernels or files."""

from pathlib import Path
from typing import Any

import click
from jupyter_server.serverapp import ServerApp
from jupyter_server.services.contents.manager import AsyncContentsManager
from tornado.httputil import url_concat
from traitlets.config import Config

from course_utils.desk.addresses import Addresses
from course_utils.desk.handlers import add_desk


class _NoFiles(AsyncContentsManager):
    def get_extra_handlers(self) -> list[Any]:
        return []  # in place of /files/, which would serve the whole course


class _DeskServer(ServerApp):
    default_services: Any = ("auth",)

    def load_config_file(self, *args: Any, **kwargs: Any) -> None:
        """Settings meant for a personal JupyterLab, such as an empty token, do not apply."""

    def init_signal(self) -> None:
        """Ctrl-C needs no confirmation: every save is complete or is sent again."""


def serve(root: Path, assignment: str, ip: str, port: int, browse: bool) -> None:
    settings = {
        "ip": ip,
        "port": port,
        "root_dir": str(root),
        "default_url": Addresses("/desk/", assignment).desk(),
        "contents_manager_class": _NoFiles,
        "log_level": "ERROR",
    }
    server = _DeskServer.instance(config=Config(ServerApp=settings))
    server.initialize([], find_extensions=False)
    add_desk(server.web_app, root)
    server.io_loop.add_callback(_announce, server, browse)
    try:
        server.io_loop.start()
    except KeyboardInterrupt:
        click.echo("\nThe desk has stopped.")
    finally:
        server.remove_browser_open_files()


def _announce(server: ServerApp, browse: bool) -> None:
    address = server.connection_url.rstrip("/") + server.default_url
    address = url_concat(address, {"token": server.identity_provider.token})
    click.echo(f"The marking desk is at\n  {address}\nPress Ctrl-C to stop it.")
    if browse:
        server.write_browser_open_files()  # which keeps the token out of the list of processes
        server.launch_browser()
