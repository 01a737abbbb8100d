"""Reading a notebook that a student handed in, within limits and trusting none of its structure."""

import json
from dataclasses import dataclass, field
from typing import Any

from course_utils.checks.outline import AT_GRADING
from course_utils.model.errors import Unreadable
from course_utils.model.outputs import Output

MAX_NOTEBOOKS = 50
MAX_NOTEBOOK_MB = 64
MAX_JSON_VALUES = 3_000_000
MAX_CELLS = 2_000
MAX_SOURCE_CHARACTERS = 500_000  # of code, in all


@dataclass
class Written:
    """One cell of a student's notebook."""

    kind: str
    source: str
    name: str = ""  # its grade_id
    id: str = ""
    attachments: dict[str, Any] = field(default_factory=dict)
    outputs: list[Output] | None = None  # as they were saved; None if the cell was never run

    @property
    def code(self) -> str:
        return self.source if self.kind == "code" else ""


def read_notebook(data: bytes) -> list[Written]:
    """The cells of a notebook of format 3 or 4. Other metadata is left behind."""
    if not data.strip():
        raise Unreadable("it is empty", "empty")
    if data.startswith(b"%PDF"):
        raise Unreadable("it is a PDF, not a notebook", "pdf")
    if len(data) > MAX_NOTEBOOK_MB * 2**20:
        raise Unreadable(f"it is over the limit of {MAX_NOTEBOOK_MB} MB", "too_large")
    if len(data) > MAX_JSON_VALUES and sum(map(data.count, b",[{")) > MAX_JSON_VALUES:
        raise Unreadable(f"it is over the limit of {MAX_JSON_VALUES:,} JSON values", "too_large")
    try:
        notebook = json.loads(data)
    except RecursionError:
        raise Unreadable(
            "it is over the limit of about 900 levels of nesting", "too_large"
        ) from None
    except ValueError as error:
        raise Unreadable(f"it is cut short or is not JSON ({error})", "not_json") from None
    sheets = _get(notebook, "worksheets", list) or [notebook]
    raw = [cell for sheet in sheets for cell in _get(sheet, "cells", list)]
    if not raw:
        raise Unreadable("it has no cells", "no_cells")
    if len(raw) > MAX_CELLS:
        raise Unreadable(f"it is over the limit of {MAX_CELLS:,} cells", "too_large")
    cells = [_cell(cell) for cell in raw]
    if sum(len(cell.source) for cell in cells if cell.kind == "code") > MAX_SOURCE_CHARACTERS:
        raise Unreadable(
            f"it is over the limit of {MAX_SOURCE_CHARACTERS:,} characters of code", "too_large"
        )
    return cells


def _cell(raw: Any) -> Written:
    metadata, kind = _get(raw, "metadata", dict), _get(raw, "cell_type", str)
    source = _text(raw, "source") or _text(raw, "input")
    if kind == "heading":
        source = "#" * min(_get(raw, "level", int) or 1, 6) + " " + source
    lines = source.replace("\r\n", "\n").split("\n")
    return Written(
        kind if kind in ("code", "raw") else "markdown",
        "\n".join(line for line in lines if line != AT_GRADING),  # earlier releases lack it
        _get(_get(metadata, "nbgrader", dict), "grade_id", str),
        _get(raw, "id", str) or _get(metadata, "id", str),  # Colab keeps it in the metadata
        {
            _clean(name): {_clean(mime): _text(bundle, mime) for mime in bundle}
            for name, bundle in _get(raw, "attachments", dict).items()
            if isinstance(bundle, dict)
        },
        _outputs(raw),
    )


def _outputs(raw: Any) -> list[Output] | None:
    outputs = []
    for saved in _get(raw, "outputs", list):
        kind = _get(saved, "output_type", str)
        if kind == "stream":
            name: Any = "stderr" if _get(saved, "name", str) == "stderr" else "stdout"
            outputs.append(Output(name, {"text": _text(saved, "text")}))
        elif kind == "error":
            outputs.append(Output(kind, {key: _text(saved, key) for key in ("ename", "evalue")}))
        elif kind in ("display_data", "execute_result"):
            bundle = _get(saved, "data", dict)
            data = {_clean(mime): _text(bundle, mime) for mime in bundle if "json" not in mime}
            outputs.append(Output(kind, data))
    return outputs if outputs or _get(raw, "execution_count", int) else None


def _get(node: Any, key: str, kind: type) -> Any:
    value = node.get(key) if isinstance(node, dict) else None
    return value if isinstance(value, kind) else kind()


def _text(node: Any, key: str) -> str:
    lines = _get(node, key, list) or [_get(node, key, str)]
    return _clean("".join(line for line in lines if isinstance(line, str)))


def _clean(text: str) -> str:
    """A lone surrogate could not be stored."""
    return text if text.isascii() else text.encode(errors="replace").decode()
