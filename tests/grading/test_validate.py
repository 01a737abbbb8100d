"""`nbgrader validate` reports as stock does, and runs the notebook in the sandbox."""

import pytest
from courses import CHECKS, Classroom, cell, checked, graded, notebook, ordinary

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return Classroom(tmp_path_factory.mktemp("validate"), ordinary()).release()


def validate(room, path, *options, **more):
    return room.run("nbgrader", "validate", path, *options, **more)


def test_a_submission_cannot_read_the_solutions_or_write_beside_itself(room):
    nosy = f"open('left.txt', 'w')\nopen({str(room.root / 'source/hw/hw.ipynb')!r})"
    nb = room.solved(
        double="from mine import double",
        square="def square(x):\n    return x",
        root=f"{nosy}\nroot = math.sqrt",
    )
    room.submit("one", nb)
    room.submit("one", "def double(x):\n    return 2 * x", "mine.py")
    output = validate(room, "submitted/one/hw/hw.ipynb")
    assert "VALIDATION FAILED ON 2 CELL(S)" in output
    assert "assert square(2) == 4" in output and "NameError: name 'root'" in output
    assert not list(room.root.rglob("left.txt"))


def test_partial_credit_and_invert(room):
    room.write("loose.ipynb", notebook(cell("x = 1"), graded("a", 2, "x"), graded("b", 1, "x")))
    output = validate(room, "loose.ipynb")
    assert "FAILED ON 1 CELL(S)" in output and "Partial credit" in output
    assert "PASSED ON 1 CELL(S)" in validate(room, "loose.ipynb", "--invert")


def test_the_source_passes_its_hidden_checks_and_a_students_checks_run_in_the_sandbox(tmp_path):
    room = Classroom(tmp_path, checked(), CHECKS).release()
    assert "Success! Your notebook passes" in validate(room, "source/hw/hw.ipynb")
    room.submit("one", room.solved())
    trace = tmp_path / "trace"
    room.submit("one", f"open({str(trace)!r}, 'w')\n{CHECKS['checks.py']}", "checks.py")
    assert "FAILED ON 3 CELL(S)" in validate(room, "submitted/one/hw/hw.ipynb")
    assert not trace.exists()
