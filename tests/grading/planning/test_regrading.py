"""What runs, and what the pages show of what did not. Every cell prints the moment that it ran."""

import json
import re

import pytest
from courses import (
    CHECKS,
    Classroom,
    answer,
    cell,
    checked,
    demo,
    find,
    function,
    graded,
    hidden,
    locked,
    notebook,
    position,
    with_outputs,
)

pytestmark = pytest.mark.slow

STAMP = "import time; print('ran at', time.time_ns())"
LOGGED = """
import os, pytest

@pytest.fixture(autouse=True)
def log(request):
    with open({log!r}, "a") as file:
        file.write(request.node.name + "\\n")
"""


class Room(Classroom):
    """A course with two demonstrations and a capstone, in which checks log that they ran."""

    def __init__(self, folder):
        self.log = folder / "checks.log"
        self.source = checked()
        cells = self.source["cells"]
        find(self.source, "setup")["source"] += f"\n{STAMP}"
        cells.insert(position(self.source, "square"), demo("first", f"{STAMP}\nshared = 2"))
        cells += [
            demo("second", f"{STAMP}\nprint('squares', square(3))"),
            answer("capstone", f"### BEGIN SOLUTION\n{STAMP}\nfit = root(9)\n### END SOLUTION"),
            graded("capstone-test", 8, hidden("", 'check_hidden("test_fit")')),
        ]
        for number, node in enumerate(cells):
            node["id"] = f"id-{number}"
        self.hidden = CHECKS["staff/hidden.py"] + LOGGED.format(log=str(self.log))
        self.hidden += "\ndef test_fit(student):\n    assert student.fit == 3\n"
        super().__init__(folder / "course", self.source, CHECKS | {"staff/hidden.py": self.hidden})
        self.release()

    def cell_text(self, student, name):
        graded = self.read(f"autograded/{student}/hw/hw.ipynb")
        return json.dumps(find(graded, name)["outputs"])

    def stamps(self):
        return {
            (student, name): re.findall(r"ran at (\d+)", self.cell_text(student, name))
            for student in self.marks()
            for name in ("setup", "first", "second", "capstone")
        }

    def regrade(self, *options):
        """The checks that ran, and whether any process was started."""
        self.write("source/hw/hw.ipynb", self.source)
        self.write("source/hw/staff/hidden.py", self.hidden)
        self.log.write_text("")
        temporary = self.root.parent / "tmp"
        temporary.mkdir(exist_ok=True)
        before = temporary.stat().st_mtime_ns
        self.nbgrader("autograde", *options, env={"TMPDIR": str(temporary)})
        return set(self.log.read_text().split()), temporary.stat().st_mtime_ns != before


@pytest.fixture
def room(tmp_path):
    room = Room(tmp_path)
    saved = {"first": "my first", "second": "<script>alert(1)</script> my second"}
    room.submit("saved", with_outputs(room.solved(), **saved))
    room.submit("wrong", with_outputs(room.solved(square="square = abs"), **saved))
    room.submit("leans", with_outputs(room.solved(square="square = lambda x: x**shared"), **saved))
    room.submit("cleared", room.solved())
    room.first_log = room.nbgrader("autograde")
    assert room.totals() == {"saved": 15, "wrong": 13, "leans": 15, "cleared": 15}
    return room


def page(room, student):
    return (room.root / f"feedback/{student}/hw/hw.html").read_text()


def test_pages_show_saved_outputs_or_else_drawn_ones(room):
    assert "my first" in room.cell_text("saved", "first")
    assert "were handed in" in room.cell_text("saved", "first")
    assert "ran at" in room.cell_text("leans", "first")
    assert "my second" in room.cell_text("leans", "second")
    assert "squares 9" in room.cell_text("cleared", "second")
    assert "all marks are stored" in room.first_log and "that 1 students" in room.first_log
    room.nbgrader("generate_feedback")
    assert "were handed in" in page(room, "saved") and "&lt;script&gt;" in page(room, "saved")
    assert "squares 9" in page(room, "cleared")

    room.nbgrader("autograde", "--Grader.run_every_cell=True")
    assert "ran at" in room.cell_text("saved", "first")
    assert "squares 3" in room.cell_text("wrong", "second")


def test_prose_points_and_essays_run_nothing(room):
    stamps = room.stamps()
    room.source["cells"][0]["source"] += " A corrected sentence."
    room.source["cells"].insert(3, cell("A new paragraph.", kind="markdown") | {"id": "new"})
    find(room.source, "square-test")["metadata"]["nbgrader"]["points"] = 5
    find(room.source, "why")["source"] += " Another point."
    rewritten = room.read("submitted/saved/hw/hw.ipynb")
    find(rewritten, "why")["source"] = "A second thought."
    room.submit("saved", rewritten)
    assert room.regrade() == (set(), False)
    assert room.stamps() == stamps
    assert room.totals() == {"saved": 18, "wrong": 13, "leans": 18, "cleared": 18}
    graded = (room.root / "autograded/saved/hw/hw.ipynb").read_text()
    assert "A new paragraph" in graded and "A second thought" in graded


def test_a_regrade_leaves_intact_files_alone_and_restores_the_others(tmp_path):
    supplied = {f"{name}/data.txt": "right" for name in ("intact", "edited", "opened", "linked")}
    room = Classroom(tmp_path, checked(), CHECKS | supplied).release()
    room.submit("one", room.solved())
    room.nbgrader("autograde")
    folder = tmp_path / "autograded/one/hw"
    intact = (folder / "intact/data.txt").stat()
    (folder / "opened/data.txt").chmod(0o666)
    (folder / "edited/data.txt").chmod(0o666)
    (folder / "edited/data.txt").write_text("wrong")
    (folder / "edited/data.txt").chmod(intact.st_mode)
    (folder / "linked").symlink_to((folder / "linked").rename(tmp_path / "elsewhere"))
    room.nbgrader("autograde", "--force")
    assert (folder / "intact/data.txt").stat().st_mtime_ns == intact.st_mtime_ns
    assert {(folder / name).read_text() for name in supplied} == {"right"}
    assert {(folder / name).stat().st_mode for name in supplied} == {intact.st_mode}
    assert not (folder / "linked").is_symlink()


def test_a_regrade_that_runs_nothing_does_not_import_numpy(room):
    room.source["cells"][0]["source"] += " A corrected sentence."
    room.write("source/hw/hw.ipynb", room.source)
    room.forks = False
    log = room.nbgrader("autograde", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))
    assert "4 graded" in log and "msgspec" in imported and "numpy" not in imported


def test_one_edited_check_runs_only_what_it_needs(room):
    stamps = room.stamps()
    room.hidden = room.hidden.replace('x**2, "square(x)"', 'x**2, "The square"')
    assert room.regrade() == ({"test_square_values"}, True)
    assert room.stamps() == stamps
    assert "The square" in room.cell_text("wrong", "square-test")

    assert len(room.regrade("--force")[0]) == 4
    assert room.stamps()["saved", "capstone"] != stamps["saved", "capstone"]


def test_a_memory_serves_only_the_student_and_the_work_that_made_it(room):
    room.submit("twin", room.read("submitted/saved/hw/hw.ipynb"))
    for path in (room.root / "autograded/saved/hw").iterdir():
        room.write(
            f"autograded/twin/hw/{path.name}", path.read_bytes().replace(b'"key":"', b'"key":"0')
        )
    room.write("autograded/wrong/hw/.hw.run", b"damaged")
    room.submit("saved", room.solved(root="root = abs"))
    room.source["cells"][0]["source"] += " An edit."
    room.regrade()
    assert room.totals() == {"saved": 3, "twin": 15, "wrong": 13, "leans": 15, "cleared": 15}
    assert len({tuple(stamp) for (_, name), stamp in room.stamps().items() if name == "setup"}) == 5


def small(*cells):
    test = graded("f-test", 1, "assert f(2) == 4")
    return notebook(locked("setup", "import numpy as np"), *cells, function("f", "2 * x"), test)


def test_a_cell_that_cannot_run_here_keeps_its_saved_output(tmp_path):
    room = Classroom(tmp_path, small(locked("ask", "print('Hello', input())"))).release()
    room.submit("one", with_outputs(room.solved(), ask="Hello Synthetic"))
    room.nbgrader("autograde")
    room.nbgrader("generate_feedback")
    assert "Hello Synthetic" in page(room, "one") and "cannot run" in page(room, "one")


def test_outputs_of_other_code_or_of_a_failed_run_are_drawn_again(tmp_path):
    room = Classroom(tmp_path, small(demo("show", "print(6 * 7)"))).release()
    edited, failed = (with_outputs(room.solved(), show="forged") for _ in range(2))
    find(edited, "show")["source"] = "print('forged')"
    error = {"output_type": "error", "ename": "NameError", "evalue": "", "traceback": []}
    find(failed, "show")["outputs"].append(error)
    room.submit("edited", edited)
    room.submit("failed", failed)
    room.nbgrader("autograde")
    for student in ("edited", "failed"):
        (output,) = find(room.read(f"autograded/{student}/hw/hw.ipynb"), "show")["outputs"]
        assert output["text"] == "42\n"


@pytest.mark.parametrize(
    ("demonstration", "factor"),
    [
        ("getattr(np.ones(2), 'tofile')('made')", "len(np.fromfile('made'))"),
        ("factor = 2", "peek('factor')"),
    ],
)
def test_a_need_that_the_code_hides_is_found_by_running(tmp_path, demonstration, factor):
    source = small(demo("hides", demonstration), locked("helper", "from helper import peek"))
    helper = "import __main__\ndef peek(name): return eval(name, vars(__main__))"
    room = Classroom(tmp_path, source, {"helper.py": helper}).release()
    room.submit("reads", room.solved(f=f"f = lambda x: x * {factor}"))
    room.nbgrader("autograde")
    assert room.totals() == {"reads": 1} and not room.notes("reads", "flag")
    assert room.result("reads")["demonstrations"] == {"hides": "every cell is run"}
    assert not list(room.root.glob("autograded/**/*.pyc"))


def test_marks_are_stored_before_drawing_and_a_rerun_finishes_it(tmp_path):
    source = small(demo("show", "import time\ntime.sleep(3)\nprint('drawn')"))
    room = Classroom(tmp_path, source).release()
    room.submit("one", room.solved())
    run = room.start("nbgrader", "autograde", "hw")
    assert any("all marks are stored" in line for line in run.stdout)
    run.kill()
    run.communicate()
    assert room.export()["one"]["score"] == "1.0"
    assert "before it had drawn" in room.nbgrader("generate_feedback", code=1)
    room.nbgrader("autograde")
    room.nbgrader("generate_feedback")
    assert re.search("<pre>drawn", page(room, "one"))
