"""The least that grading could cost: the CPU time of a notebook's cells and checks, when warm.

Usage: bare.py SOURCE_FOLDER NOTEBOOK...; each notebook holds its hidden tests, as in autograded/.
There is no sandbox, checker process, repair or gradebook here.
"""

import os
import sys
from pathlib import Path

from course_utils.checks import cells
from course_utils.checks.running.kernel import Code, Kernel
from course_utils.grading.sandbox.guest.warm_up import warm_up
from course_utils.model import syntax


def main(source, *notebooks):
    os.chdir(source)
    code = [
        [cell["source"] for cell in cells.read_cells(Path(path)) if cell["cell_type"] == "code"]
        for path in notebooks
    ]
    warm_up([module for text in code[0] for module in syntax.imported(text)])
    cells.suite()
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
    print(os.times().children_user + os.times().children_system)


if __name__ == "__main__":
    main(*sys.argv[1:])
