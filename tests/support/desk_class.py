"""The class that the desk's tests mark. Each test has a question to itself."""

import base64
import io

from browsing import HOSTILE, IMAGE, SCRIPT
from courses import Classroom, cell, essay, function, graded, hidden, notebook, position, task, text
from matplotlib.image import imsave

MODEL = """Two minus signs cancel, says the model answer.

**Rubric**

- 1: Treats positive $x$.
- 1.5: Treats negative $x$.
- 0.5: A private remark
  about zero.
"""
OLD_RUBRIC = "An old model answer.\n\n**Rubric.** 1: one thing. 1: another."
QUESTIONS = ["keys", "pair", "clash", "drop", "kill", "regrade", "script", "edit", "apart"]
QUESTIONS += ["final", "formgrader", "points"]
PARAGRAPH = (
    "A square is a number times itself. If the number is positive then so is the product, and if "
    "it is negative then the two signs cancel, as the figure above also suggests for $x^2$ on the "
    "whole of the interval that I plotted. I checked several values by hand to be certain, and "
    "none of them came out below zero, although that alone would of course not be a proof of it."
)
ESSAYS = {
    "a-synthetic": "\n\n".join([f"Long. {PARAGRAPH}", PARAGRAPH, PARAGRAPH]),
    "b-synthetic": "Twin. It just is.",
    "c-synthetic": "Twin. It just is.",
    "d-synthetic": "Signs. Minus times minus makes plus, always.",
    "e-synthetic": "Signs. Minus times minus makes plus, surely.",
    HOSTILE: f"Hostile. {SCRIPT} {IMAGE} [a](javascript:console.log(7777))",
}


def _figure():
    file = io.BytesIO()
    imsave(file, [list(range(900))] * 400, format="png")
    return f"display({{'image/png': {base64.b64encode(file.getvalue()).decode()!r}}}, raw=True)"


def _assignment():
    cells = [
        function("square", "x * x"),
        graded("square-test", 2, hidden("assert square(2) == 4", "assert square(-3) == 9")),
        cell(_figure()),
    ]
    for name in QUESTIONS:
        cells += [text(f"Why is a square never negative? ({name})"), essay(name, 3, MODEL)]
    code = "### BEGIN SOLUTION\nprint(6)\n# Rubric\n# - -0.5: Not printed.\n### END SOLUTION"
    scheme = "=== BEGIN MARK SCHEME ===\nRubric:\n- 2: A diagram.\n=== END MARK SCHEME ==="
    return notebook(
        *cells,
        text("In the old form."),
        essay("old", 2, OLD_RUBRIC),
        text("Print six."),
        cell(code, "code", points=1, grade=True, solution=True),
        task("draw", 2, f"Draw it.\n\n{scheme}"),
    )


def _work(room, student):
    changes = dict.fromkeys([*QUESTIONS, "old"], ESSAYS[student])
    changes["code"] = "print(open('six.txt').read())"
    if student in ("a-synthetic", HOSTILE):
        changes["square"] = f"def square(x):\n    raise ValueError({IMAGE!r})"
    nb = room.solved(**changes)
    if student == "d-synthetic":
        nb["cells"].insert(position(nb, "old") + 1, text("And an afterthought."))
    nb["cells"].append(text(f"My drawing, number {list(ESSAYS).index(student)}."))
    return nb


def graded_room(folder):
    room = Classroom(folder, _assignment()).release()
    for student in ESSAYS:
        room.submit(student, _work(room, student))
        room.submit(student, "seven" if student == "b-synthetic" else "six", "six.txt")
    room.submit("blank-synthetic", room.blank())
    room.submit("pdf-synthetic", b"%PDF-1.4")
    room.nbgrader("autograde", code=1)
    with room.gradebook() as gradebook:
        gradebook.update_or_create_student("a-synthetic", first_name="Synthetica", last_name="Test")
    return room
