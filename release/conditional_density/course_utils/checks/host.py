"""The side of a check that stands beside the student's code, and calls what it is asked to."""

import contextlib
import io
import linecache
import pickle
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from course_utils.checks import values
from course_utils.checks.inputs import describe_call
from course_utils.checks.seeding import seeded

MAX_MESSAGE_CHARACTERS = 600
MAX_FRAMES = 6


class Host:
    """Serves calls on a notebook's namespace. Handle 0 is the host itself."""

    def __init__(self, namespace: dict[str, Any], catching: Any = (Exception, SystemExit)) -> None:
        self.namespace, self._catching = namespace, catching
        self.folder = Path.cwd()
        self._kept: list[Any] = [self]
        self._numbers = {id(self): 0}
        self._until_end = contextlib.ExitStack()

    def serve(self, request: bytes) -> bytes:
        """Answer one call with `(value, None)` or `(None, error)`."""
        # Requests come from the checker, which is trusted. Replies are never pickles.
        reader = _Reader(request, self._kept)
        try:
            function, args, kwargs = reader.load()
            return values.dumps((_apply(function, *args, **kwargs), None), self._keep)
        except self._catching as error:
            return values.dumps((None, describe_error(error, self.folder)), self._keep)

    def _keep(self, item: Any) -> int:
        if id(item) not in self._numbers:
            self._numbers[id(item)] = len(self._kept)
            self._kept.append(item)
        return self._numbers[id(item)]

    def look_up(self, name: str) -> Any:
        if name not in self.namespace:
            raise NameError(f"`{name}` is not defined. Did the cell that defines it run?")
        return eval(name, self.namespace)  # which also carries out a lazy import

    def swap(self, stand_ins: dict[str, Any]) -> None:
        for name, stand_in in stand_ins.items():
            if name in self.namespace:
                self._until_end.callback(self.namespace.update, {name: self.namespace[name]})
            else:
                self._until_end.callback(self.namespace.pop, name, None)
            self.namespace[name] = stand_in

    def begin(self, seed: int) -> None:
        """Start a check: seeded, and deaf to what the student's code prints."""
        for context in (
            seeded(seed),
            contextlib.redirect_stdout(_Discard()),
            contextlib.redirect_stderr(_Discard()),
            warnings.catch_warnings(),
        ):
            self._until_end.enter_context(context)
        warnings.simplefilter("ignore")

    def end(self) -> None:
        self._until_end.close()
        self._kept[1:] = []
        self._numbers = {id(self): 0}


def _apply(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`describe_call` finds the arguments in this frame."""
    return function(*args, **kwargs)


class _Reader(pickle.Unpickler):
    def __init__(self, request: bytes, kept: list[Any]) -> None:
        super().__init__(io.BytesIO(request))
        self._kept = kept

    def persistent_load(self, number: int) -> Any:
        return self._kept[number]


class _Discard(io.TextIOBase):
    write: Callable[[str], int] = staticmethod(len)


def describe_error(error: BaseException, folder: Path) -> dict[str, Any]:
    """An exception as plain data, with only those frames that are in the student's own code."""
    stack = list(traceback.walk_tb(error.__traceback__))
    own = [(frame, line) for frame, line in stack if _is_own(frame, folder)]
    places = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in own]
    frames = [
        f"{function.replace('<module>', 'the cell')}, line {line}: {text[:200]}"
        for file, line, function in places[-MAX_FRAMES:]
        if line and (text := linecache.getline(file, line).strip())
    ]
    try:
        message = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        message = ""
    if isinstance(error, SyntaxError) and error.text:
        frames.append(f"the cell, line {error.lineno}: {error.text.strip()[:200]}")
    return {
        "kinds": [kind.__name__ for kind in type(error).__mro__],
        "message": message[:MAX_MESSAGE_CHARACTERS],
        "frames": frames,
        "inputs": describe_call(own[0][0]) if own else "",
        "raised_here": bool(stack) and _is_own(stack[-1][0], folder),
    }


def _is_own(frame: FrameType, folder: Path) -> bool:
    file = Path(frame.f_code.co_filename)
    in_folder = file.parent == folder and file.name != "checks.py"
    return in_folder or frame.f_globals.get("__name__") == "__main__"
