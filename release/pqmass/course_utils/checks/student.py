"""The student's notebook as a check sees it: names, calls, and plain data coming back."""

__lazy_modules__ = ["numpy"]

import functools
import io
import operator
import pickle
import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import numpy as np

from course_utils.checks import values
from course_utils.checks.failure import Failure
from course_utils.checks.host import Host

_current: "Student | None" = None


class StudentError(AssertionError):
    """The student's code raised an exception. `kinds` names its class and the bases of that."""

    def __init__(
        self,
        kinds: list[str],
        message: str,
        frames: list[str],
        raised_here: bool = True,
        inputs: str = "",
    ) -> None:
        super().__init__(f"{kinds[0]}: {message}" if message else kinds[0])
        self.raised_here = raised_here  # in the notebook's own code, and not in a library
        self.inputs = inputs  # a sentence on the shapes of what the check passed in
        self.kinds, self.message, self.frames = kinds, message, frames


class _MissingAttribute(StudentError, AttributeError):
    """Lets `hasattr` work on a handle."""


class Stopped(BaseException):
    """The student's process crashed or went over a limit, and cannot answer."""

    def __init__(self, reason: str, over_limit: bool) -> None:
        super().__init__(reason)
        self.over_limit = over_limit


class Handle:
    """An object that stays with the student. Call it, index it or read its attributes."""

    def __init__(self, student: "Student", number: int, kind: str) -> None:
        self._student, self._number, self._kind = student, number, kind

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._student.call(self, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._student.call(getattr, self, name)

    def __getitem__(self, key: Any) -> Any:
        return self._student.call(operator.getitem, self, key)

    def __len__(self) -> int:
        return int(self._student.call(len, self))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._student.call(list, self))

    def __repr__(self) -> str:
        return f"an object of type {self._kind}"

    def _not_data(self, *_: Any, **__: Any) -> NoReturn:
        raise Failure(f"Your code returned {self!r} where numbers were expected.")

    __bool__ = __float__ = __array__ = _not_data


class Student:
    """The `student` fixture: `student.name` is whatever the notebook calls `name`.

    Arguments are copied in. Tensors and arrays come back as NumPy arrays; numbers, strings and
    containers as themselves; anything else as a `Handle`.
    """

    def __init__(self, exchange: Callable[[bytes], bytes]) -> None:
        self._exchange = exchange
        self._host = Handle(self, 0, "Host")
        self._handles: dict[int, Handle] = {}
        self._last: Any = None
        self._reached: set[str] = set()

    @classmethod
    def local(cls, namespace: dict[str, Any]) -> "Student":
        """A student whose code lives in this very process."""
        return cls(Host(namespace).serve)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._reached.add(name)
        return self.call(Host.look_up, self._host, name)

    def swap(self, **stand_ins: Any) -> None:
        """Until this check ends, give these names of the notebook other values."""
        self.call(Host.swap, self._host, stand_ins)

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call a handle, or any public function, beside the student's code."""
        global _current
        request = io.BytesIO()
        _Pickler(request).dump((function, args, kwargs))
        outer, _current = _current, None  # probes that call probes are already there
        try:
            reply = self._exchange(request.getvalue())
        finally:
            _current = outer
        try:
            value, error = values.loads(reply, self._handle)
            failure = None if error is None else as_error(error)
        except (ValueError, TypeError, LookupError):
            raise Stopped("Your code disturbed the link to the grader.", False) from None
        if failure is not None:
            raise failure
        self._last = value
        return value

    def _handle(self, number: int, kind: str) -> Handle:
        return self._handles.setdefault(number, Handle(self, number, kind))

    @contextmanager
    def checking(self, seed: int) -> Iterator[None]:
        """The span of one check: it starts seeded, and leaves no swap or handle behind."""
        global _current
        self.call(Host.begin, self._host, seed)
        _current = self
        try:
            yield
        finally:
            _current, last = None, self._last
            self._handles.clear()
            with suppress(Stopped):  # the check has reported it already
                self.call(Host.end, self._host)
            self._last = last

    def names_reached(self) -> frozenset[str]:
        return frozenset(self._reached)

    def last_answer(self) -> str:
        return describe(self._last)


def as_error(error: Any) -> StudentError:
    """The exception that `host.describe_error` described."""
    kinds = [str(kind)[:80] for kind in error["kinds"][:20]]
    frames = [str(frame)[:300] for frame in error["frames"][:10]]
    kind = _MissingAttribute if "AttributeError" in kinds else StudentError
    message, inputs = str(error["message"])[:1000], str(error["inputs"])[:500]
    return kind(kinds, message, frames, bool(error["raised_here"]), inputs)


def describe(value: Any) -> str:
    """A few words on a value's form."""
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if isinstance(value, tuple | list | dict):
        return f"a {type(value).__name__} of length {len(value)}"
    return repr(value) if isinstance(value, Handle) else reprlib.repr(value)


class _Pickler(pickle.Pickler):
    def persistent_id(self, item: Any) -> int | None:
        return item._number if isinstance(item, Handle) else None

    def reducer_override(self, item: Any) -> Any:
        if "staff" in str(getattr(item, "__module__", "")).split("."):
            raise pickle.PicklingError(f"{item!r} is in staff/; move it to checks.py to send it")
        return NotImplemented


def probe(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a public helper run beside the student's code, where handles are the real objects."""

    @functools.wraps(function)
    def beside(*args: Any, **kwargs: Any) -> Any:
        if _current is None:
            return function(*args, **kwargs)
        return _current.call(beside, *args, **kwargs)

    return beside
