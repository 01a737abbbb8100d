"""An instructor's own solutions, run in this process for tests, benchmarks and debugging."""

import linecache
import re
import sys
from pathlib import Path
from typing import Any
from unittest.mock import Mock, patch

from course_utils.checks.cells import read_cells
from course_utils.model.syntax import to_python

_CHECK_CALL = re.compile(r"^check(_hidden|_notebook)?\(", re.M)


def load_solution(*notebooks: Path, capstones: bool = False) -> dict[str, Any]:
    """The namespace that the notebooks leave, without their checks and demonstrations."""
    namespace: dict[str, Any] = {"__name__": "__main__", "get_ipython": Mock(), "display": print}
    for notebook in notebooks:
        for number, cell in enumerate(read_cells(notebook), 1):
            name = cell["metadata"].get("nbgrader", {}).get("grade_id", f"cell {number}")
            if (
                cell["cell_type"] != "code"
                or _CHECK_CALL.search(cell["source"])
                or "demo" in cell["metadata"].get("tags", [])
                or (name.startswith("capstone") and not capstones)
            ):
                continue
            file, code = f"<{notebook.stem}: {name}>", to_python(cell["source"])
            linecache.cache[file] = (len(code), None, code.splitlines(keepends=True), file)
            with patch.object(sys, "path", [*sys.path, str(notebook.parent)]):
                exec(compile(code, file, "exec"), namespace)
    return namespace
