"""An IPython shell that keeps a cell's outputs, as a kernel would send them, within a limit."""

import base64
import contextlib
import io
import json
import os
import subprocess
import sys
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

MAX_TEXT = 100_000  # characters that one cell may print
MAX_RICH = 8 * 2**20  # bytes of figures and tables from one cell


class Outputs:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.items: list[tuple[str, Any]] = []
        self.text_left, self.rich_left, self.cut = MAX_TEXT, MAX_RICH, False

    def write(self, stream: str, text: str) -> None:
        kept = text[: self.text_left]
        self.text_left -= len(kept)
        self.cut |= len(kept) < len(text)
        if kept and self.items and self.items[-1][0] == stream:
            self.items[-1][1].write(kept)
        elif kept:
            self.items.append((stream, io.StringIO()))
            self.items[-1][1].write(kept)

    def show(self, kind: str, data: dict[str, Any]) -> None:
        bundle = {
            mime: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for mime, value in data.items()
            if isinstance(value, str | bytes) and "json" not in mime
        }
        size = len(json.dumps(bundle)) + 500
        if size > self.rich_left:
            self.cut = True
        else:
            self.rich_left -= size
            self.items.append((kind, bundle))

    def take(self) -> tuple[list[tuple[str, dict[str, str]]], bool]:
        taken = [(k, v if isinstance(v, dict) else {"text": v.getvalue()}) for k, v in self.items]
        cut = self.cut
        self.clear()
        return taken, cut


OUTPUTS = Outputs()


class Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, name: str, descriptor: int) -> None:
        self.name, self._descriptor = name, descriptor

    def write(self, text: str) -> int:
        OUTPUTS.write(self.name, text)
        return len(text)

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        """Later cells still need it."""


class _ResultHook(DisplayHook):
    def write_output_prompt(self) -> None: ...

    def finish_displayhook(self) -> None:
        self._is_active = False

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        OUTPUTS.show("execute_result", format_dict)


class _Publisher(DisplayPublisher):
    def publish(self, data: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        OUTPUTS.show("display_data", data)

    def clear_output(self, wait: bool = False) -> None:
        OUTPUTS.clear()


class Shell(InteractiveShell):
    shown_errors: list[BaseException]
    display_formatter: Any

    @classmethod
    def create(cls) -> "Shell":
        config = Config(HistoryManager={"enabled": False}, InteractiveShell={"colors": "nocolor"})
        shell = cls.instance(
            config=config, displayhook_class=_ResultHook, display_pub_class=_Publisher
        )
        shell.shown_errors = []
        return shell

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """IPython's own is slow and quotes source; the kernel describes the error instead."""
        if (error := sys.exception()) is not None:
            self.shown_errors.append(error)

    showsyntaxerror = showindentationerror = showtraceback

    def _tee(self, channel: Any) -> Any:
        return contextlib.nullcontext()  # IPython's own copy of the output has no limit

    def ask_exit(self) -> None:
        raise SystemExit

    def enable_gui(self, gui: Any = None) -> None: ...

    def enable_matplotlib(self, gui: Any = None) -> Any:
        return super().enable_matplotlib("inline")

    def system(self, cmd: str) -> None:
        """`!command`, through a pipe, since the sandbox has no terminals."""
        with subprocess.Popen(
            self.var_expand(cmd, depth=1),
            shell=True,
            executable="/bin/bash" if os.path.exists("/bin/bash") else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as command:
            while command.stdout and (text := command.stdout.read(8192)):
                sys.stdout.write(text)
        self.user_ns["_exit_code"] = command.returncode
