"""What nbgrader leaves of a model answer or mark scheme once it has removed the text."""

import re
from typing import Any
from urllib.parse import unquote

MEANT_TAG = "meant-for-students"
# Where jupyterlab-myst and the python-markdown extension keep the values of inline expressions.
_COMPUTED_METADATA = ("user_expressions", "variables")


def remove_remnants(notebook: Any, written: dict[str, str]) -> None:
    """`written` is each cell's source, by id, from before the notebook was stripped."""
    for cell in notebook.cells:
        if cell.source == written[cell.id] or MEANT_TAG in cell.metadata.get("tags", ()):
            continue
        if "attachments" in cell:
            cell.attachments = shown_attachments(cell)
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        for key in _COMPUTED_METADATA:
            cell.metadata.pop(key, None)
    # The saved state of widgets holds what the solution drew in them.
    if not any(_shows_widget(cell) for cell in notebook.cells):
        notebook.metadata.pop("widgets", None)


def shown_attachments(cell: Any) -> dict[str, Any]:
    """Those of a cell's attachments that its text refers to."""
    text = f"{cell.source}\n{unquote(cell.source)}"
    return {
        name: data
        for name, data in cell.get("attachments", {}).items()
        if re.search(rf"attachment:{re.escape(name)}(?![\w.-])", text)
    }


def _shows_widget(cell: Any) -> bool:
    kinds = (kind for output in cell.get("outputs", ()) for kind in output.get("data", ()))
    return "application/vnd.jupyter.widget-view+json" in kinds
