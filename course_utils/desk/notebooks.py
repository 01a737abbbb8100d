"""A notebook's cells, read without decoding the outputs that are not shown."""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from course_utils.model.errors import GradingError
from course_utils.reports import content


class Node(Struct):
    cell_type: str
    source: str | list[str]
    id: str = ""
    metadata: dict[str, Any] = {}
    outputs: Raw = Raw(b"[]")
    attachments: Raw = Raw(b"{}")

    @property
    def text(self) -> str:
        return content.joined(self.source)

    @property
    def name(self) -> str:
        return str(self.setting("grade_id") or "")

    def setting(self, name: str) -> Any:
        return self.metadata.get("nbgrader", {}).get(name)

    @property
    def is_test(self) -> bool:
        return self.cell_type == "code" and self.setting("grade") and not self.setting("solution")

    @property
    def is_question(self) -> bool:
        """Whether a person marks it."""
        return bool(self.setting("task") or (self.setting("grade") and not self.is_test))

    @property
    def is_for_staff(self) -> bool:
        return bool(self.metadata.get("course", {}).get("staff_only"))

    @property
    def has_figure(self) -> bool:
        return bool(re.search(b'"image/', memoryview(self.outputs)))

    def body_html(self, renderer: content.Content) -> str:
        if self.cell_type == "markdown":
            return str(renderer.markdown(self.text, msgspec.json.decode(self.attachments)))
        return str(
            content.code(self.text) if self.cell_type == "code" else content.plain(self.text)
        )

    def outputs_html(self, renderer: content.Content) -> list[str]:
        return [str(renderer.output(output)) for output in msgspec.json.decode(self.outputs)]


class _Notebook(Struct):
    cells: list[Node]


_decoder = msgspec.json.Decoder(_Notebook)


class UnreadableNotebook(GradingError):
    pass


def read_nodes(path: Path) -> list[Node]:
    try:
        return _decoder.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf")).cells
    except (OSError, ValueError) as error:  # the folder is left out, since it names the student
        cause = error.strerror if isinstance(error, OSError) else error
        raise UnreadableNotebook(f"{path.name} cannot be read ({cause}).") from None
