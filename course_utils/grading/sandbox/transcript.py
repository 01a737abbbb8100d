"""A cell's outputs, put together from what a student's process writes to its two pipes."""

import codecs
import os
from contextlib import suppress
from typing import Literal

import msgspec

from course_utils.checks.running.outputs import MAX_RICH, MAX_TEXT
from course_utils.grading.sandbox.guest.setup import EVENT_START
from course_utils.model.outputs import Output

_Shown = tuple[
    Literal["stdout", "stderr", "display_data", "execute_result", "update_display_data"],
    dict[str, str],
    str,
    str,
]
_MOST_OUTPUTS = 10_000
_LONGEST_EVENT = 2 * MAX_RICH


class Transcript:
    """The kernel's events share a pipe with descriptor 1, which keeps the two in order."""

    def __init__(self) -> None:
        self.pipes, self.far_ends = map(list, zip(os.pipe(), os.pipe(), strict=True))
        for pipe in self.pipes:
            os.set_blocking(pipe, False)
        self._unread = bytearray()
        self._decoders = {
            name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")
        }
        self.begin_cell()

    def begin_cell(self) -> None:
        self.statements = 0  # of the cell's top level, that are done
        self.stray_stderr = ""  # the end of what was written to descriptor 2
        self._clear()

    def _clear(self) -> None:
        self.outputs: list[Output] = []
        self._displays: dict[str, Output] = {}  # those that a later event may update
        self.cut = self._clears_next = False
        self._room = {"text": MAX_TEXT, "rich": MAX_RICH}

    def read(self, pipe: int) -> bool:
        """Take what is waiting in the pipe. False if nothing more can come."""
        try:
            data = os.read(pipe, 2**20)
        except BlockingIOError:
            return True
        if pipe == self.pipes[0]:
            self._split(data)
        else:
            text = self._decoders["stderr"].decode(data)
            self.stray_stderr = (self.stray_stderr + text)[-MAX_TEXT:]
            self._add(Output("stderr", {"text": text}, by_student=True))
        return bool(data)

    def _split(self, data: bytes) -> None:
        self._unread += data
        if self._unread.startswith(EVENT_START) and b"\n" not in data:
            if len(self._unread) > _LONGEST_EVENT:
                self._unread.clear()
            return
        printed, *events = bytes(self._unread).split(EVENT_START)
        self._unread.clear()
        self._print(printed)
        if events and b"\n" not in events[-1]:
            self._unread += EVENT_START + events.pop()
        for event in events:
            line, _, printed = event.partition(b"\n")
            self._handle(line)
            self._print(printed)

    def _print(self, data: bytes) -> None:
        if data:
            text = self._decoders["stdout"].decode(data)
            self._add(Output("stdout", {"text": text}, by_student=True))

    def _handle(self, line: bytes) -> None:
        if line == b'["statement"]':
            self.statements += 1
        elif line == b'["cut"]':
            self.cut = True
        elif line == b'["clear"]':
            self._clear()
        elif line == b'["clear_later"]':
            self._clears_next = True
        else:
            with suppress(ValueError, RecursionError):  # the student's code may write anything
                self._show(*msgspec.json.decode(line, type=_Shown))

    def _show(self, kind: str, data: dict[str, str], origin: str, display_id: str) -> None:
        # A figure is shown after its cell has ended, so nobody's code is on the stack.
        by_student = origin == "student" or (origin == "unknown" and kind in ("stdout", "stderr"))
        if kind != "update_display_data":
            output = msgspec.convert({"kind": kind, "data": data, "by_student": by_student}, Output)
            if self._add(output) and display_id:
                self._displays[display_id] = output
        elif shown := self._displays.get(display_id):
            self._room["rich"] += shown.size
            if self._fits("rich", Output("display_data", data)):
                shown.data, shown.by_student = data, shown.by_student or by_student

    def _add(self, output: Output) -> bool:
        if self._clears_next:
            self._clear()
        is_text = output.kind in ("stdout", "stderr")
        if is_text:
            output.data = {"text": output.data.get("text", "")}
        if not output.size or not self._fits("text" if is_text else "rich", output):
            return False
        last = self.outputs[-1] if self.outputs else None
        if is_text and last and (last.kind, last.by_student) == (output.kind, output.by_student):
            last.data["text"] += output.data["text"]
        else:
            self.outputs.append(output)
        return True

    def _fits(self, kind: str, output: Output) -> bool:
        self._room[kind] -= output.size
        fits = self._room[kind] >= 0 and len(self.outputs) < _MOST_OUTPUTS
        self.cut |= not fits
        return fits

    def close(self) -> None:
        for pipe in self.pipes:
            os.close(pipe)
