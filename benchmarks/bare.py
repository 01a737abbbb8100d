"""The least that grading could cost: notebooks' cells alone, on all cores, forked when warm.

Usage: bare.py NOTEBOOK...; it prints the seconds that they took once their libraries were imported.
There is no sandbox, checker process, repair or gradebook here.
"""

import os
import sys
import time
from pathlib import Path

from course_utils.checks import cells
from course_utils.checks.running.kernel import Code, Kernel
from course_utils.grading.sandbox.guest.warm_up import warm_up
from course_utils.model import syntax


def main(*notebooks):
    code = [
        [cell["source"] for cell in cells.read_cells(Path(path)) if cell["cell_type"] == "code"]
        for path in notebooks
    ]
    warm_up([module for text in code[0] for module in syntax.imported(text)])
    started = time.perf_counter()
    for number, sources in enumerate(code):
        if number >= len(os.sched_getaffinity(0)):
            os.wait()
        if os.fork() == 0:
            Kernel.get().start(sink=lambda event: None)
            for text in sources:
                Kernel.get().run(Code(text))
            os._exit(0)
    for _ in range(min(len(code), len(os.sched_getaffinity(0)))):
        os.wait()
    print(time.perf_counter() - started, flush=True)
    os._exit(0)  # as a fork server does; unloading PyTorch is slow


if __name__ == "__main__":
    main(*sys.argv[1:])
