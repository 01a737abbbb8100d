"""An instructor's own solutions, run in this process for tests, benchmarks and debugging."""

import re
from pathlib import Path
from typing import Any, cast

from course_utils.checks.cells import read_cells
from course_utils.checks.running.kernel import Code, fresh_kernel

_CHECK_CALL = re.compile(r"^check(_hidden|_notebook)?\(", re.M)


def load_solution(*notebooks: Path, capstones: bool = False) -> dict[str, Any]:
    """The namespace that the notebooks leave, without their checks and demonstrations."""
    notebooks = tuple(notebook.resolve() for notebook in notebooks)
    with fresh_kernel(notebooks[0].parent, sink=lambda event: None) as kernel:
        for notebook in notebooks:
            for number, cell in enumerate(read_cells(notebook), 1):
                name = cell["metadata"].get("nbgrader", {}).get("grade_id", f"cell {number}")
                if _is_left_out(cell) or (name.startswith("capstone") and not capstones):
                    continue
                kernel.run(Code(cell["source"]))
                if kernel.last_error is not None:
                    raise kernel.last_error
        return cast(dict[str, Any], kernel.shell.user_ns)


def _is_left_out(cell: dict[str, Any]) -> bool:
    is_demo = "demo" in cell["metadata"].get("tags", [])
    return cell["cell_type"] != "code" or is_demo or bool(_CHECK_CALL.search(cell["source"]))
