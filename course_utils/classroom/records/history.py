"""The history: a file beside the gradebook that gets one JSON line for each change."""

import functools
import getpass
import os
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from filelock import FileLock

from course_utils.classroom.records.database import sqlite_file
from course_utils.model.errors import GradingError

HISTORY_FORMAT = 1


class Key(NamedTuple):
    """What a value is of. The parts that do not apply are empty."""

    kind: str
    assignment: str = ""
    student: str = ""
    notebook: str = ""
    cell: str = ""


Values = dict[Key, Any]  # JSON values; None and absence mean the same


class Entry(msgspec.Struct, omit_defaults=True, gc=False):
    when: datetime
    who: str  # empty if the change was found afterwards
    via: str  # the program that made it, or that found it
    save: int  # the gradebook's save number
    kind: str
    assignment: str = ""
    student: str = ""
    notebook: str = ""
    cell: str = ""
    old: Any = None
    new: Any = None
    reason: str = ""
    format: int = HISTORY_FORMAT

    @property
    def key(self) -> Key:
        return Key(self.kind, self.assignment, self.student, self.notebook, self.cell)


_decoder = msgspec.json.Decoder(Entry)


def entries_for(old: Values, new: Values, who: str, save: int, reason: str = "") -> list[Entry]:
    """An entry for each value that differs, dated now."""
    when, via = datetime.now(UTC).replace(microsecond=0), _program()
    return [
        Entry(when, who, via, save, *key, old=old.get(key), new=new.get(key), reason=reason)
        for key in new | old
        if old.get(key) != new.get(key)
    ]


def user_name() -> str:
    try:
        return os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    except KeyError, OSError:  # as in a container that is run with --user
        return f"user {os.getuid()}"


def _program() -> str:
    program = Path(sys.argv[0])
    name = program.parent.name if program.name == "__main__.py" else program.name
    return " ".join([name, *sys.argv[1:2]]) if name in ("nbgrader", "course") else name


class History:
    def __init__(self, path: Path, gradebook: Path | None) -> None:
        self.path, self._gradebook = path, gradebook
        self._lock = FileLock(path.with_name(".grading.lock.history"), mode=0o666)
        self._position = threading.RLock()  # a server's threads share how far the file is read
        self._forget()

    def _forget(self) -> None:
        self._values: Values = {}
        self.keys_read: list[Key] = []  # of every line so far, for those who follow changes
        self._save = self._bytes_read = 0
        self._last_line = b""

    def values(self) -> Values:
        """The latest value of everything. Only lines added since the last call are read."""
        with self._position:
            return self._read_on()

    def _read_on(self) -> Values:
        if not self.path.exists():
            self._forget()
            return self._values
        with self.path.open("rb") as file:
            file.seek(self._bytes_read - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # it is another file now
                self._forget()
                file.seek(0)
            for line, entry in self._decoded(file):
                key = entry.key
                self.keys_read.append(key)
                if entry.new is None:
                    self._values.pop(key, None)
                else:
                    self._values[key] = entry.new
                self._save = max(self._save, entry.save)
                self._bytes_read, self._last_line = file.tell(), line
        return self._values

    def save_number(self) -> int:
        self.values()
        return self._save

    def entries(self) -> Iterator[Entry]:
        """All of them, oldest first."""
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from (entry for _, entry in self._decoded(file))

    def _decoded(self, lines: Iterable[bytes]) -> Iterator[tuple[bytes, Entry]]:
        for line in lines:
            if line.isspace():
                continue
            try:
                entry = _decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                if line.startswith(b'{"when"') and not line.endswith(b"\n"):
                    return  # it is being written, or its writer was killed
                raise GradingError(
                    f"{self.path} has a damaged line ({error}): {line[:80]!r}. "
                    "Repair or delete that line."
                ) from None
            if entry.format > HISTORY_FORMAT:
                raise GradingError(f"{self.path} was written by a newer version of this grader.")
            yield line, entry

    @property
    def writable(self) -> bool:
        exists = self.path.exists()
        return all(os.access(path, os.W_OK) for path in [self.path.parent] + [self.path] * exists)

    def locked(self) -> FileLock:
        """Hold this from looking at the gradebook until what was seen has been appended."""
        return self._lock

    def append(self, entries: list[Entry], flush_to_disk: bool = True) -> None:
        """With no entries, this proves that the file can be written."""
        with self._lock, self._position:
            is_new = not self.path.exists()
            self.values()
            with self.path.open("ab") as file:
                file.truncate(self._bytes_read)  # what a killed writer left of a line
                if self._last_line and not self._last_line.endswith(b"\n"):
                    file.write(b"\n")
                file.write(msgspec.json.Encoder().encode_lines(entries))
                if entries and flush_to_disk:
                    file.flush()
                    os.fsync(file.fileno())
            if is_new and self._gradebook:
                with suppress(OSError):  # it is for whoever the gradebook is for
                    shutil.copymode(self._gradebook, self.path)

    def note(self, new: Values) -> None:
        """Record, without waiting for the disk, what the grader itself needs to remember."""
        known = self.values()
        old = {key: known.get(key) for key in new}
        if old != new:
            self.append(entries_for(old, new, user_name(), self._save), flush_to_disk=False)


def history_of(url: str, root: Path) -> History:
    """gradebook.db has gradebook-history.jsonl beside it; a server's is in the course's root."""
    file = sqlite_file(url)
    named_after = file or root / "gradebook"
    return _shared(named_after.with_name(f"{named_after.stem}-history.jsonl"), file)


_shared = functools.cache(History)  # so that a process reads each line once
