"""Each piece of a rebuilt notebook leads back to the cell that the student saved."""

from course_utils.grading.repair.rebuild import rebuild
from course_utils.model.assignment import Cell
from course_utils.model.notebook_file import Written


def instructors(name, role, source, kind="code"):
    texts = {"solution": source, "source": source, "released": source}
    rest = {"points": None, "metadata": {}, "attachments": {}, "seconds": 1, "checks": None}
    return Cell(id=name, kind=kind, role=role, name=name, exercise=name, **texts, **rest)


def test_pieces_know_the_saved_cell_that_they_stand_for():
    cells = [
        instructors("setup", "locked", "import math"),
        instructors("f", "answer", "raise NotImplementedError()"),
        instructors("f-test", "test", "assert f() == 1"),
        instructors("deleted-test", "test", "assert f() != 2 and callable(f)"),
        instructors("why", "answer", "YOUR ANSWER HERE", kind="markdown"),
    ]
    setup, own, answer, stub, first_test, last_test, why = written = [
        Written("code", "import math", "setup"),
        Written("code", "scratch = 1"),
        Written("code", "def f(): return 1", "f"),
        Written("code", "raise NotImplementedError()", "f"),
        Written("code", "assert f() == 1", "f-test"),
        Written("code", "assert True", "f-test"),
        Written("markdown", "Because.", "why"),
    ]
    pieces, _ = rebuild(written, cells)
    assert [piece.saved for piece in pieces] == [setup, own, stub, answer, last_test, None, why]
    assert pieces[4].source == first_test.source
