"""Running the class: reruns, regrades, interruptions, odd ids and lateness."""

import random
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import timedelta

import psutil
import pytest
from courses import (
    BIN,
    CHECKS,
    Classroom,
    cell,
    checked,
    eventually,
    find,
    function,
    graded,
    hidden,
    notebook,
    ordinary,
    position,
    processes_under,
)

from course_utils.checks.outcome import Outcome
from course_utils.classroom.internals import open_course
from course_utils.classroom.store import load_results
from course_utils.model.errors import GradingError
from course_utils.model.results import Mark, Note, Result

WRONG = "def square(x):\n    return x + x"
HALF_OFF = """
from nbgrader.plugins import BasePlugin
class Half(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return score / 2
c.AssignLatePenalties.plugin_class = Half
"""


def regraded(room, *args, **options):
    """A line end is added to each graded notebook, and grading it again takes that away."""
    pattern = "autograded/*/hw/hw.ipynb"
    for path in room.root.glob(pattern):
        marked = path.read_bytes() + b"\n"
        path.unlink()
        path.write_bytes(marked)
    output = room.nbgrader("autograde", *args, **options)
    return {p.parts[-3] for p in room.root.glob(pattern) if p.read_bytes()[-1:] != b"\n"}, output


def test_a_rerun_does_exactly_what_is_needed_and_keeps_manual_marks(tmp_path):
    room = Classroom(tmp_path, checked(), CHECKS).release()
    room.submit("one", room.solved())
    room.submit("two", room.solved(square=WRONG))
    room.submit("three", room.solved(root="root = lambda x: abs(x) ** 0.5"))
    assert regraded(room)[0] == {"one", "two", "three"}
    for student in ("one", "two"):
        room.mark_by_hand(student, "why", 2.5, "Nearly.")
    room.submit("two", room.solved(why="Second thoughts."))
    students, output = regraded(room)
    assert students == {"two"} and "Changed for two: square-test 0 -> 2" in output
    assert regraded(room, "--force", "--student", "one")[0] == {"one"}

    # A check is added after hand-in, in a cell of its own, with no new release.
    source = checked()
    source["cells"].append(graded("root-domain", 5, hidden("", 'check_hidden("test_domain")')))
    room.write("source/hw/hw.ipynb", source)
    check = "from pytest import raises\n"
    check += "def test_domain(student): raises(AssertionError, student.root, -1)"
    room.write("source/hw/staff/hidden_more.py", check)
    students, output = regraded(room)
    assert len(students) == 3 and "Changed for three: root-domain none -> 0" in output
    rows = room.export()
    assert [rows[who]["score"] for who in ("one", "two", "three")] == ["14.5", "14.5", "7.0"]
    assert (rows["one"]["status"], rows["two"]["status"]) == ("graded", "awaiting marking")
    with room.gradebook() as gradebook:
        assert gradebook.find_comment("why", "hw", "hw", "one").comment == "Nearly."

    del source["cells"][position(source, "why")]
    room.write("source/hw/hw.ipynb", source)
    assert "TAs have entered marks" in room.nbgrader("autograde", code=1)


def test_a_broken_resubmission_and_a_lost_gradebook(tmp_path):
    room = Classroom(tmp_path, ordinary()).release()
    for student in ("one", "two"):
        room.submit(student, room.solved())
    room.nbgrader("autograde")
    room.submit("two", "{")
    assert "root-test 4 -> none" in room.nbgrader("autograde", code=1)
    (tmp_path / "gradebook.db").unlink()
    room.run("course", "restore")
    assert "one" not in regraded(room, code=1)[0]
    assert room.totals()["one"] == 7
    for name in ("double-test", "square-test", "root-test", "why"):
        room.mark_by_hand("two", name, 1)
    room.nbgrader("autograde")
    room.submit("three", room.solved())
    rows = room.export()
    assert (rows["two"]["score"], rows["three"]["score"]) == ("4.0", "")


def test_odd_ids_lateness_and_extensions(tmp_path):
    room = Classroom(tmp_path / "a [course]", ordinary(), config=HALF_OFF).release()
    ids = ["=1+1", "doe,jane", "br[1]", "br1", "étudiant un", "late", "extended"]
    for student in ids:
        room.submit(student, room.solved())
    for student in ("late", "extended"):
        room.submit(student, "2030-01-02 12:00:00.000000 UTC", "timestamp.txt")
    with room.gradebook() as gradebook:
        gradebook.update_or_create_assignment("hw", duedate="2030-01-01 12:00:00 UTC")
        gradebook.add_student("absent")
    assert regraded(room, "--student", "br[1]")[0] == {"br[1]"}
    room.nbgrader("autograde")
    assert room.totals() == dict.fromkeys(ids, 7)
    room.mark_by_hand("late", "why", 3)
    with room.gradebook() as gradebook:
        gradebook.find_submission("hw", "extended").extension = timedelta(days=2)
        gradebook.db.commit()
    rows = room.export()
    assert set(rows) == {"'=1+1", *ids[1:], "absent"}
    assert [rows[who]["score"] for who in ("late", "extended", "doe,jane")] == ["5.0", "7.0", "7.0"]
    assert rows["absent"]["status"] == "no submission"
    room.nbgrader("autograde")
    with room.gradebook() as gradebook:
        assert gradebook.find_submission("hw", "late").late_submission_penalty == 5


def test_several_notebooks(tmp_path):
    first = notebook(function("f", "x"), graded("f-test", 1, "assert f(1) == 1; open('made', 'w')"))
    second = notebook(function("g", "-x"), graded("g-test", 2, "assert g(1) == -1; open('made')"))
    room = Classroom(tmp_path, first, {"part2.ipynb": second}).release()
    room.submit("both", room.solved())
    room.submit("both", room.solved("part2"), "renamed.ipynb")
    room.submit("half", room.solved())
    room.nbgrader("autograde", "--notebook", "hw")
    assert room.marks()["both"] == {"f-test": 1, "g-test": None}
    assert "part2.ipynb was not handed in" in room.nbgrader("autograde")
    assert room.totals() == {"both": 3, "half": 1}


CRASHES = {
    "checked": "\ndef test_root_values(student):\n    student.root(4).no_such_thing",
    "raising": "\ndef test_root_values(student):\n    raise RuntimeError('oops')",
}


@pytest.mark.parametrize("fault", [*CRASHES, "ordinary", "false for the solution", "set-up"])
def test_our_own_fault_is_never_a_zero(tmp_path, fault):
    source, files = ordinary(), {}
    if fault in CRASHES:
        source, files = (
            checked(),
            CHECKS | {"staff/hidden.py": CHECKS["staff/hidden.py"] + CRASHES[fault]},
        )
    elif fault == "set-up":
        find(source, "setup")["source"] = "import not_installed_here, math"
    else:
        find(source, "root-test")["source"] = (
            "assert rooot(4)" if fault == "ordinary" else "root(25) == 6"
        )
    room = Classroom(tmp_path, source, files).release()
    room.submit("one", room.solved())
    output = room.nbgrader("autograde", code=1)
    assert ("setup" if fault == "set-up" else "root-test") in output
    assert room.marks()["one"] == {
        "double-test": 1,
        "square-test": 2,
        "root-test": None,
        "why": None,
    }
    assert room.statuses("one")["root-test"] == "ungraded"


def test_a_result_that_a_check_cannot_use_is_the_students_loss(tmp_path):
    check = "\ndef test_root_values(student):\n    assert student.root(4) + 1 == 3"
    room = Classroom(
        tmp_path, checked(), CHECKS | {"staff/hidden.py": CHECKS["staff/hidden.py"] + check}
    )
    room.release().submit("one", room.solved(root="root = str"))
    room.nbgrader("autograde")
    assert room.marks()["one"]["root-test"] == 0 and "could not use" in room.notes("one", "flag")


@pytest.fixture(scope="module")
def busy_class(tmp_path_factory):
    """A class that takes a while, with marks that hang on random numbers; and its unbroken run."""
    source = checked(cell_seconds=1)
    source["cells"].append(graded("luck", 1, 'globals().get("luck", 1)'))
    luck = (
        "import random, numpy\nluck = (random.random() + numpy.random.default_rng().random()) / 2"
    )
    room = Classroom(tmp_path_factory.mktemp("class"), source, CHECKS).release()
    for number in range(24):
        nb = room.solved(**({"square": WRONG} if number % 3 else {}))
        work = f"import time\nwhile time.process_time() < {0.05 if number else 0.7}: pass"
        nb["cells"].insert(0, cell(f"{luck}\n{work}  # {number}"))
        room.submit(f"student-{number}", nb)
    room.nbgrader("autograde", "--Grader.workers=1")
    room.unbroken = state(room)
    assert len({marks["luck"] for marks in room.marks().values()}) == 1
    return room


@pytest.fixture
def again(busy_class):
    """The same class before grading."""
    shutil.rmtree(busy_class.root / "autograded")
    for path in busy_class.root.glob("gradebook*"):
        path.unlink()
    (busy_class.root / "tmp").mkdir(exist_ok=True)
    return busy_class


def state(room):
    with room.gradebook() as gradebook:
        review = {
            (s.student_id, grade.name): (grade.needs_manual_grade, nb.flagged)
            for s in gradebook.assignment_submissions("hw")
            for nb in s.notebooks
            for grade in nb.grades
        }
    files = sorted(str(p.relative_to(room.root)) for p in (room.root / "autograded").rglob("*"))
    return room.marks(), review, files


def test_marks_do_not_depend_on_workers_or_load(again):
    spin = [sys.executable, "-c", "import time\nwhile time.process_time() < 60: pass"]
    load = [subprocess.Popen(spin) for _ in range(2)]
    try:
        again.nbgrader("autograde", "--student", "student-2?")
        again.nbgrader("autograde", "--Grader.workers=2")
    finally:
        for process in load:
            process.kill()
            process.wait()
    assert state(again) == again.unbroken


def test_twenty_kills_at_random_moments(again):
    rng, env = random.Random(0), {"TMPDIR": str(again.root / "tmp")}
    for _ in range(10):
        run = again.start("nbgrader", "autograde", "hw", "--force", env=env)
        # First the fork server, a worker or a student's process; then the main process.
        eventually(lambda: len(processes_under(again.root)) > 3)
        time.sleep(rng.uniform(0, 0.3))
        with suppress(psutil.NoSuchProcess, IndexError):
            rng.choice(processes_under(again.root)).kill()
        time.sleep(rng.uniform(0, 0.8))
        run.kill()
        run.communicate()
        eventually(lambda: not processes_under(again.root))
        so_far = again.marks()
        assert so_far == {student: again.unbroken[0][student] for student in so_far}
    again.nbgrader("autograde", env=env)
    assert state(again) == again.unbroken


def test_a_run_outlives_its_killed_workers(again):
    rng = random.Random(1)
    run = again.start("nbgrader", "autograde", "hw", env={"TMPDIR": str(again.root / "tmp")})
    for _ in range(4):
        with suppress(psutil.NoSuchProcess):
            rng.choice(eventually(lambda: processes_under(again.root)[1:])).kill()
        time.sleep(0.15)
    output = run.communicate()[0]
    assert run.returncode == 0 and state(again) == again.unbroken, output


def test_a_second_run_waits_and_says_for_whom(again):
    first = again.start("nbgrader", "autograde", "hw")
    eventually((again.root / "autograded").exists)
    first.send_signal(signal.SIGSTOP)
    second = again.start("nbgrader", "autograde", "hw")
    try:
        assert f"Waiting for process {first.pid}" in second.stdout.readline()
    finally:
        first.send_signal(signal.SIGCONT)
    assert "24 unchanged" in second.communicate()[0]
    first.communicate()
    assert (first.returncode, second.returncode) == (0, 0) and state(again) == again.unbroken


@pytest.mark.parametrize("kilobytes_free", [4, 16], ids=["files", "gradebook"])
def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path, kilobytes_free):
    if subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("a small disk needs user namespaces")
    room = Classroom(tmp_path / "course", ordinary()).release()
    room.submit("one", room.solved(square=WRONG))
    room.nbgrader("autograde")
    room.mark_by_hand("one", "why", 2)
    before = state(room), room.result("one")
    room.submit("one", room.solved())
    script = f"""
        mkdir ../small && mount -t tmpfs -o size=2m tmpfs ../small
        cp -r . ../small && cd ../small
        cat /dev/zero > filler 2> /dev/null; truncate -s -{kilobytes_free}K filler
        {BIN}/nbgrader autograde hw; code=$?
        rm filler; rm -r ../course/*; cp -r . ../course; exit $code
    """
    run = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script], cwd=room.root, capture_output=True, text=True
    )
    assert (
        run.returncode == 1
        and re.search("No space left|disk is full", run.stderr)
        and "Traceback" not in run.stderr
    )
    assert (state(room), room.result("one")) == before
    room.nbgrader("autograde")
    assert room.export()["one"]["score"] == "9.0"


def test_results_of_format_1_open_whole_and_newer_ones_are_refused(tmp_path):
    stored = """{"format": 1, "key": "k", "seconds": 0.5, "problem": "", "answers": {"f": "0d81"},
        "notes": [{"kind": "flag", "text": "A doubt."}],
        "marks": [{"cell": "f-test", "exercise": "f", "points": 2.0, "score": 0.0,
            "status": "wrong", "outcomes": [{"title": "T", "verdict": "wrong", "detail": "D",
            "hint": "H", "frames": ["F"], "staff_detail": "S"}]}]}"""
    room = Classroom(tmp_path, ordinary())
    room.write("autograded/one/hw/hw.result.json", stored)
    course = open_course(tmp_path)
    mark = Mark("f-test", "f", 2, 0, "wrong", [Outcome("T", "wrong", "D", "H", ["F"], "S")])
    expected = Result([mark], [Note("flag", "A doubt.")], {"f": "0d81"}, seconds=0.5, key="k")
    assert load_results(course, "hw", "one") == {"hw": expected}
    room.write("autograded/one/hw/hw.result.json", '{"format": 99}')
    with pytest.raises(GradingError, match="newer version"):
        load_results(course, "hw", "one")
