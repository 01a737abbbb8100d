"""What a student waits for: the set-up cell, and the slowest check cell, on the solved notebook."""

import os
import sys
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", MPLBACKEND="agg")


def main(folder):
    from course_utils.checks.cells import read_cells
    from course_utils.checks.running.kernel import Code, fresh_kernel
    from course_utils.model.markers import HIDDEN_TESTS

    seconds = {}
    with fresh_kernel(Path(folder), sink=lambda event: None) as kernel:
        for cell in read_cells(next(Path().glob("*.ipynb"))):
            if cell["cell_type"] == "code" and "demo" not in cell["metadata"].get("tags", ()):
                visible = cell["source"].partition(HIDDEN_TESTS.begin)[0]
                started = time.process_time()
                if kernel.run(Code(visible.replace("check_notebook(", "str("))).error:
                    raise kernel.last_error
                if not seconds or "check(" in visible:
                    seconds[cell["id"]] = time.process_time() - started
    set_up = seconds.pop(next(iter(seconds)))
    slowest = max(seconds, key=seconds.get)
    print(
        f"{folder}: set-up {set_up:.1f} s, slowest check {seconds[slowest]:.1f} s ({slowest})",
        file=sys.stderr,
    )


if __name__ == "__main__":
    main(sys.argv[1])
