"""`course compare` on a course that stock nbgrader released and graded."""

import os
import re
import shutil

import pytest
from courses import BIN, ROOT, Classroom, find, ordinary, position

pytestmark = pytest.mark.slow

STOCK = """
import local_settings
c = get_config()
c.NbGrader.logfile = "nbgrader.log"
c.ClearSolutions.text_stub = local_settings.STUB
"""


def snapshot(root):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [root, *root.rglob("*")]
    }


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    room = Classroom(tmp_path_factory.mktemp("stock"), ordinary())
    room.write("nbgrader_config.py", STOCK)
    room.write("local_settings.py", "STUB = 'Write here.'")
    room.nbgrader("generate_assignment", env={"PATH": f"{BIN}:{os.environ['PATH']}"})  # alembic
    room.submit("agrees", room.solved(square="def square(x): return 4"))
    noisy = room.solved(double="import warnings\ndef double(x): warnings.warn('old'); return 2 * x")
    del noisy["cells"][position(noisy, "root-test")]
    room.submit("noisy", noisy)
    room.nbgrader("autograde")
    (room.root / "nbgrader.log").unlink()
    shutil.rmtree(room.root / "__pycache__", ignore_errors=True)
    return room


@pytest.fixture
def room(stock, tmp_path):
    room = Classroom(tmp_path, ordinary())
    shutil.copytree(stock.root, tmp_path, dirs_exist_ok=True)
    return room


def test_each_difference_is_listed_with_its_reason_and_nothing_is_written(room):
    room.submit("corrupt", "{")
    (room.root / "submitted/shortcut").symlink_to("agrees")
    for path in snapshot(room.root):
        path.chmod(path.stat().st_mode & ~0o222)
    before = snapshot(room.root)
    output = room.run("course", "compare", code=1)
    assert snapshot(room.root) == before
    findings = [finding.split("\n") for finding in re.split("(?m)^✗ ", output)[1:]]
    assert [lines[0] for lines in findings] == [
        "corrupt, hw: not graded here",
        "noisy, hw, double-test: 0 in the gradebook, 1 here",
        "noisy, hw, root-test: no automatic mark in the gradebook, 4 here",
        "shortcut: not graded here",
    ]
    assert "In nbgrader: it wrote to stderr" in findings[1][2]
    assert "In nbgrader: the cell is missing" in findings[2][2]
    assert "the solution earns full marks; 1 of 2 submissions agree (8 marks compared)" in output
    assert "4 to look at" in output


def test_a_course_that_agrees_exits_0(room):
    shutil.rmtree(room.root / "submitted/noisy")
    output = room.run("course", "compare", "hw")
    assert "1 of 1 submissions agree" in output and "1 in the gradebook with no sub" in output
    assert "✗" not in output


def test_the_solutions_losses_refused_settings_and_a_changed_source_are_listed(room):
    source = ordinary()
    find(source, "root-test")["source"] = "assert root(4) == 3"
    find(source, "double-test")["metadata"]["nbgrader"]["points"] = 5
    del source["cells"][position(source, "square-test")]
    room.write("source/hw/hw.ipynb", source)
    in_r = ordinary()
    in_r["metadata"]["kernelspec"] = {"name": "ir", "display_name": "R", "language": "R"}
    room.write("source/first/first.ipynb", in_r)
    room.write("nbgrader_config.py", STOCK + "c.Execute.timeout_func = len")
    output = room.run("course", "compare", code=1)
    for finding in (
        "would be refused. Execute.timeout_func",
        "first: could not be graded",
        "the solution, hw",
        "hw: the solution loses marks",
        "The cell was worth 1, and is now worth 5.",
        "agrees, hw, square-test: in the gradebook, but no longer in source/",
    ):
        assert finding in output


def test_no_gradebook_is_made_and_no_student_leaves_the_sandbox(room):
    (room.root / "gradebook.db").unlink()
    room.submit("writer", room.solved(double=f"open({str(room.root / 'x.txt')!r}, 'w')"))
    before = snapshot(room.root)
    output = room.run("course", "compare")
    assert "no submission has marks in the gradebook to compare with; 3 not in" in output
    assert snapshot(room.root) == before


def test_the_guides_switch_gives_the_marks_that_compare_foretold(room):
    room.mark_by_hand("noisy", "why", 2)
    lines = re.search(r"```python\n(.*?)```", (ROOT / "docs/migrating.md").read_text(), re.S)[1]
    room.write("nbgrader_config.py", lines + STOCK)
    room.nbgrader("autograde")
    room.nbgrader("generate_feedback")
    assert room.totals() == {"agrees": 5, "noisy": 7}
    assert float(room.export()["noisy"]["score"]) == 9
    assert "2 of 2 submissions agree" in room.run("course", "compare")
