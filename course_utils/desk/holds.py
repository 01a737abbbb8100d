"""Which browser tab has been dealt which answers. Every desk of a course shares one file of these.

The file may be lost at any time: it only keeps TAs from doing the same work twice.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

SECONDS = 300  # a tab that is in use renews its holds well within this


class Hold(msgspec.Struct):
    tab: str
    who: str
    until: float


class Holds:
    """The holds in force, as one tab sees them."""

    def __init__(self, held: dict[str, Hold], tab: str, who: str) -> None:
        self.held, self._own = held, Hold(tab, who, time.time() + SECONDS)

    def other_holder(self, name: str) -> str:
        hold = self.held.get(name)
        return (hold.who or "another TA") if hold and hold.tab != self._own.tab else ""

    def take(self, names: list[str]) -> None:
        for name in names:
            if not self.other_holder(name):
                self.held[name] = self._own


@contextmanager
def holds(root: Path, tab: str, who: str, keep: list[str]) -> Iterator[Holds]:
    """The tab gives up all that it held but `keep`."""
    path = root / ".grading.lock.desk.json"
    with FileLock(root / ".grading.lock.desk", mode=0o666, timeout=20):
        stored: dict[str, Hold] = {}
        with suppress(FileNotFoundError, PermissionError, ValueError):
            stored = msgspec.json.decode(path.read_bytes(), type=dict[str, Hold])
        now = time.time()
        others = {
            name: hold for name, hold in stored.items() if hold.tab != tab and hold.until > now
        }
        current = Holds(others, tab, who)
        current.take(keep)
        yield current
        path.unlink(missing_ok=True)  # it may be another user's file
        path.write_bytes(msgspec.json.encode(current.held))
        path.chmod(0o644)
