"""Run a notebook afresh, and name its blank answers and failing checks. Exits 1 if it has any."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from course_utils.checks.cells import blank_answers, read_cells
from course_utils.checks.outcome import Outcome
from course_utils.checks.running import reading
from course_utils.checks.running.kernel import Code, Kernel, fresh_kernel
from course_utils.checks.running.outputs import Event
from course_utils.checks.student import as_error


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m course_utils.checks", description=__doc__)
    parser.add_argument("notebook", type=Path, help="the notebook, saved in its release folder")
    notebook = parser.parse_args().notebook.resolve()
    try:
        cells = read_cells(notebook)
    except (OSError, ValueError, KeyError, TypeError) as cause:
        parser.error(f"cannot read {notebook.name} as a notebook: {cause}")
    os.environ.update(MPLBACKEND="agg", NBGRADER_EXECUTION="validate")
    problems = [str(blank) for blank in blank_answers(cells)]
    events: list[Event] = []
    with fresh_kernel(notebook.parent, events.append) as kernel:
        problems += _run(cells, kernel, events)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # cp1252 has no tick
    print("\n".join(problems) or "✓ No answer is blank and every visible check passes.")
    return 1 if problems else 0


def _run(cells: list[dict[str, Any]], kernel: Kernel, events: list[Event]) -> list[str]:
    problems = []
    for number, cell in enumerate(cells, 1):
        if cell["cell_type"] != "code" or not cell["source"].strip():
            continue
        marks = cell["metadata"].get("nbgrader", {})
        name = marks.get("grade_id", f"Cell {number}")
        is_test = marks.get("grade") and not marks.get("solution")
        events.clear()
        author: Any = "test" if is_test else "instructor" if marks.get("locked") else "student"
        seen = kernel.run(Code(cell["source"], author))
        if seen.error and "ChecksFailed" in seen.error["kinds"]:
            printed = "".join(event[1]["text"] for event in events if event[0] == "stdout")
            problems.append(f"{name}:\n{printed.rstrip()}")
        elif seen.error:
            problems.append(str(reading.failure_of(name, as_error(seen.error))))
        elif is_test:
            found = reading.read(seen, None, cell["source"], marks["points"])
            if found.score is not None and not found.passed:
                problems.append(str(Outcome(name, "wrong", found.detail)))
    return problems


if __name__ == "__main__":
    sys.exit(main())
