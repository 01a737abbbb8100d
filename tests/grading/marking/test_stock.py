"""Ordinary notebooks get stock nbgrader's marks, and ours still work under stock nbgrader."""

import inspect
import shutil

import nbgrader.api
from courses import (
    CHECKS,
    Classroom,
    answer,
    cell,
    checked,
    essay,
    function,
    graded,
    hidden,
    locked,
    notebook,
    task,
    text,
)
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from nbgrader.preprocessors import SaveCells

from course_utils.classroom import internals
from course_utils.classroom.records import database

SOURCE = notebook(
    text("# A bit of everything"),
    locked("setup", "%matplotlib inline\nimport matplotlib.pyplot as plt\nimport numpy as np"),
    cell("np.random.seed(3)"),
    cell("import an_optional_extra"),
    cell("def check(name): pass"),
    graded("own-check", 0, "check('of the course')"),
    cell("data = np.loadtxt('data/values.txt')\nnoise = np.random.rand()"),
    answer("total", "%%time\n### BEGIN SOLUTION\ntotal = data.sum()\n### END SOLUTION"),
    graded("total-test", 1, hidden("assert total == 6", "assert round(noise, 3) == 0.551")),
    function("triple", "3 * x"),
    graded("partial", 3, "sum(triple(x) == 3 * x for x in (0, 1, 2))"),
    graded("silenced", 1, "triple(0);"),
    graded("text-result", 1, "assert triple(0) == 0\n'well done'"),
    graded(
        "magics",
        1,
        "%time y = triple(2)\nz = !echo 6\n!ls\nassert z == [str(y)]",
    ),
    graded(
        "rich",
        1,
        "display({'text/html': '<b>x</b>'}, raw=True)\nplt.plot([triple(1)])\nplt.show()",
    ),
    graded("awaiting", 1, "import asyncio\nawait asyncio.sleep(0)\nassert triple(1) == 3"),
    graded("source", 1, "import inspect\nassert '*' in inspect.getsource(triple)"),
    graded("environment", 1, "import os\nassert os.environ['NBGRADER_EXECUTION'] == 'autograde'"),
    graded("editable", 1, "import editable, given\nassert editable.x == given.x == 1"),
    essay("why", 2, "Because."),
    cell("plt.plot(data)", "figure", points=2, grade=True, solution=True),
    task(
        "tidy",
        2,
        "Keep it tidy.\n=== BEGIN MARK SCHEME ===\nSecret scheme\n=== END MARK SCHEME ===",
    ),
)
FILES = {"data/values.txt": "1 2 3", "editable.py": "x = 1", "given.py": "x = 1", "checks.py": ""}


def both_ways(room):
    room.nbgrader("autograde")
    ours = room.marks()
    shutil.rmtree(room.root / "autograded")
    for path in room.root.glob("gradebook*"):
        path.unlink()
    room.release().nbgrader("autograde", "--Grader.enabled=False")
    return ours, room.marks()


def test_ordinary_notebooks_get_stock_marks(tmp_path):
    config = "c.Autograde.exclude_overwriting = {'hw': ['editable.py']}"
    room = Classroom(tmp_path, SOURCE, FILES, config).release()
    room.submit("right", room.solved())
    room.submit("right", "x = 1", "editable.py")
    room.submit("mixed", "x = 0", "editable.py")
    room.submit("blank", room.blank())
    room.submit("mixed", room.solved(triple="from mine import triple"))
    room.submit("mixed", "def triple(x):\n    return 3 * x * x", "mine.py")
    room.submit("mixed", "9 9 9", "data/values.txt")
    room.submit("mixed", "x = 5", "given.py")
    ours, stock = both_ways(room)
    assert ours == stock
    assert [sum(filter(None, ours[who].values())) for who in ("right", "mixed", "blank")] == [
        12,
        9,
        1,
    ]


def test_our_checks_run_under_stock_nbgrader(tmp_path):
    room = Classroom(tmp_path, checked(), CHECKS).release()
    room.submit("right-at-four-only", room.solved(square="square = lambda x: 16"))
    ours, stock = both_ways(room)
    assert ours == stock and room.totals() == {"right-at-four-only": 5}


def test_the_internals_that_we_rely_on():
    assert nbgrader.__version__ == internals.TESTED_VERSION
    for converter in (Autograde, GenerateAssignment, GenerateFeedback):
        assert list(inspect.signature(converter.start).parameters) == ["self"]
    assert SaveCells in GenerateAssignment.preprocessors.default()
    assert "get_alembic_version()" in inspect.getsource(nbgrader.api.Gradebook.__init__)
    assert {name: set(database.tables[name].c.keys()) for name in ("grade", "comment")} == {
        "grade": {
            "id",
            "notebook_id",
            "cell_id",
            "auto_score",
            "manual_score",
            "extra_credit",
            "needs_manual_grade",
        },
        "comment": {"id", "notebook_id", "cell_id", "auto_comment", "manual_comment"},
    }
