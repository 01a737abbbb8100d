"""A score is given only while the work, the assignment and the marked answer are as they were."""

import json
import os
import shutil
import tarfile
import time

import pytest
from courses import ROOT, Classroom, find, ordinary
from terms import WRONG, as_nameless_user, configure, marked_class, scores

from course_utils.classroom.work import listing

pytestmark = pytest.mark.slow

NO_SCORE, AWAITING = "not graded", "awaiting marking"


@pytest.fixture
def room(tmp_path_factory, tmp_path):
    return marked_class(tmp_path_factory, tmp_path)


def edit_source(room, name, **changes):
    path = f"source/{room.name}/{room.name}.ipynb"
    source = room.read(path)
    if "points" in changes:
        find(source, name)["metadata"]["nbgrader"]["points"] = changes.pop("points")
    find(source, name).update(changes)
    room.write(path, source)


CHANGES = {
    "a test": lambda room: edit_source(room, "root-test", source="assert root(9) == 3"),
    "a set-up cell": lambda room: edit_source(room, "setup", source="import cmath as math"),
    "a hidden check": lambda room: room.write("source/hw/staff/hidden.py", "LIMIT = 2"),
    "a supplied file": lambda room: room.write("source/hw/given.txt", "2"),
    "another notebook": lambda room: room.write("source/hw/more.ipynb", ordinary()),
    "damaged results": lambda room: [
        room.write(f"autograded/{who}/hw/hw.result.json", "{") for who in ("alpha", "beta")
    ],
    "deleted results": lambda room: shutil.rmtree(room.root / "autograded"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_could_move_a_mark_withholds_every_score(room, change):
    CHANGES[change](room)
    assert scores(room) == {"alpha": NO_SCORE, "beta": NO_SCORE}


def test_corrected_readable_data_withholds_every_score(room):
    room.write("data/values.csv", "1,2")
    room.nbgrader("autograde", "--Grader.readable=data")
    assert scores(room) == {"alpha": 10, "beta": 8}
    room.write("data/values.csv", "1,3")
    assert {row["problem"] for row in room.export().values()} == {
        "data has changed since the work was autograded"
    }


def test_prose_settings_and_upgrades_withhold_nothing(room):
    source = room.read("source/hw/hw.ipynb")
    source["cells"][-1]["source"] = "Say a little more."
    source["metadata"]["language_info"] = {"name": "python", "version": "3.99"}
    find(source, "why")["source"] += " Be generous."
    room.write("source/hw/hw.ipynb", source)
    room.write("source/hw/README.md", "Good luck.")
    room.write("submitted/alpha/hw/.ipynb_checkpoints/hw-checkpoint.ipynb", "{}")
    room.write(
        "autograded/beta/hw/hw.result.json", room.result("beta") | {"key": "an older grader"}
    )
    configure(room, "c.Execute.timeout = 99")
    assert scores(room) == {"alpha": 10, "beta": 8}


def test_a_students_copy_of_a_supplied_file_counts_only_if_it_may_be_edited(room):
    room.submit("alpha", "changed", "given.txt")
    assert scores(room)["alpha"] == 10
    room.nbgrader(
        "autograde", "--student=alpha", "--Autograde.exclude_overwriting={'hw': ['given.txt']}"
    )
    assert scores(room)["alpha"] == 10
    room.submit("alpha", "changed again", "given.txt")
    assert scores(room)["alpha"] == NO_SCORE


def test_new_points_and_a_regrade_of_one_student(room):
    room.nbgrader("generate_feedback")
    edit_source(room, "double-test", points=11)
    room.nbgrader("autograde", "--student", "alpha")
    assert scores(room) == {"alpha": 20, "beta": NO_SCORE}
    assert "beta: the assignment has changed" in room.nbgrader("generate_feedback", code=1)
    assert [page.parts[-3] for page in room.root.glob("feedback/*/hw/hw.html")] == ["alpha"]
    edit_source(room, "double-test", points=1)  # beta's marks fit the source, but not the gradebook
    assert scores(room) == {"alpha": NO_SCORE, "beta": NO_SCORE}


def test_a_notebook_replaced_with_its_size_and_date_kept(room):
    path = room.root / "submitted/alpha/hw/hw.ipynb"
    time.sleep(max(0.0, path.stat().st_ctime + 2.1 - time.time()))
    room.nbgrader("autograde")
    assert room.result("alpha")["basis"]["listing"] == listing(path.parent) != ""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"x * x", b"x + x"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scores(room) == {"alpha": NO_SCORE, "beta": 8}


def test_an_essays_points_move_under_its_mark(room):
    edit_source(room, "why", points=1)
    room.nbgrader("autograde")
    room.mark_by_hand("beta", "why", 1)
    assert scores(room) == {"alpha": AWAITING, "beta": 6}
    assert room.export()["alpha"]["score"] == "8.0"  # never more than all the points
    room.mark_by_hand("alpha", "why", 3)
    assert scores(room)["alpha"] == AWAITING


def test_a_marked_essay_comes_again_by_way_of_a_corrupt_file(room):
    for student in ("alpha", "beta"):
        room.submit(student, "{")
    room.nbgrader("autograde", code=1)
    room.submit("alpha", room.solved(why="Second thoughts."))
    room.submit("beta", room.solved())
    room.nbgrader("autograde")
    assert scores(room) == {"alpha": AWAITING, "beta": 10}


def test_a_marked_essay_changes_while_autograded_is_gone(room):
    shutil.rmtree(room.root / "autograded")
    room.submit("alpha", room.solved(why="Second thoughts."))
    room.nbgrader("autograde")
    assert scores(room) == {"alpha": AWAITING, "beta": 8}


def test_links_and_odd_names_are_listed_and_affect_nobody_else(room):
    submitted = room.root / "submitted"
    links = {
        "source/hw": "../../source/hw",
        "release/hw": room.root / "release/hw",
        "classmate/hw": "../alpha/hw",
        "dangling/hw": "nowhere",
        "whole": "../source",
        "beta/hw": "../alpha/hw",
    }
    room.nbgrader("generate_feedback")
    shutil.rmtree(submitted / "beta/hw")
    for place, target in links.items():
        (submitted / place).parent.mkdir(exist_ok=True)
        (submitted / place).symlink_to(target)
    (submitted / "file/hw").mkdir(parents=True)
    (submitted / "file/hw/hw.ipynb").symlink_to("../../../source/hw/hw.ipynb")
    for student in (".dot", os.fsdecode(b"andr\xe9"), ".replaced", "latin-file"):
        room.submit(student, room.solved())
    room.submit("latin-file", "x", os.fsdecode(b"r\xe9sum\xe9.txt"))
    output = room.nbgrader("autograde", code=1)
    assert output.count("is a link") == len(links) and "not UTF-8" in output
    refused = [place.split("/")[0] for place in links] + ["file", ".dot", "andr\\xe9"]
    assert scores(room) == {"alpha": 10, "latin-file": AWAITING} | dict.fromkeys(refused, NO_SCORE)
    room.nbgrader("generate_feedback", code=1)
    pages = {page.parts[-3]: page.read_text() for page in room.root.glob("feedback/*/hw/hw.html")}
    assert pages.keys() == {"alpha", "file", "latin-file"} and "math.sqrt" not in pages["file"]
    room.run("course", "report", "hw")
    assert "andr\\xe9" in (room.root / "reports/hw.html").read_text()


def test_unreadable_folders_affect_nobody_else(room):
    room.submit("inner", room.solved())
    room.submit("inner", "x", "notes/a.txt")
    room.submit("outer", room.solved())
    for place in ("inner/hw/notes", "outer"):
        (room.root / "submitted" / place).chmod(0)
    code, output = as_nameless_user(room, "nbgrader", "autograde", "hw")
    for place in ("inner/hw/notes", "outer"):
        (room.root / "submitted" / place).chmod(0o755)
    assert code == 1 and "outer is not graded: its folder cannot be read" in output
    assert "2 unchanged" in output and "inner" in output


def test_a_removed_or_renamed_student_is_listed_and_has_no_score(room):
    (room.root / "submitted/beta").rename(room.root / "submitted/renamed")
    assert scores(room) == {"alpha": 10, "beta": NO_SCORE, "renamed": NO_SCORE}
    assert "beta has no score: it was graded, but" in room.nbgrader("autograde")
    shutil.rmtree(room.root / "autograded/beta")
    assert scores(room) == {"alpha": 10, "beta": "no submission", "renamed": AWAITING}
    for step in ("submitted", "autograded"):  # as when a course is tidied away: nobody gets 0
        shutil.rmtree(room.root / step)
    assert set(scores(room).values()) == {NO_SCORE}


def test_another_directory_structure(tmp_path):
    structure = (
        "c.CourseDirectory.directory_structure = '{nbgrader_step}/{assignment_id}/{student_id}'"
    )
    room = Classroom(tmp_path, ordinary(), config=structure).release()
    room.write("submitted/hw/alpha/hw.ipynb", room.solved())
    (tmp_path / "submitted/hw/beta").symlink_to("../../source/hw")
    room.nbgrader("autograde", code=1)
    assert scores(room) == {"alpha": AWAITING, "beta": NO_SCORE}


@pytest.mark.filterwarnings("ignore:Object of type")  # nbgrader's own add_submission
def test_stocks_marks_stand_until_the_work_or_the_points_change(tmp_path):
    room = Classroom(tmp_path, ordinary()).release()
    room.run("nbgrader", "db", "assignment", "add", "hw", "--duedate=2020-03-01 12:00 UTC")
    room.submit("alpha", room.solved())
    room.submit("alpha", "2020-03-01 13:00:00 UTC", "timestamp.txt")
    zero = "--LateSubmissionPlugin.penalty_method=zero"
    room.nbgrader("autograde", "--Grader.enabled=False", zero)
    room.mark_by_hand("alpha", "why", 2)
    with room.gradebook() as gradebook:
        gradebook.add_student("on-paper")
        for grade in gradebook.add_submission("hw", "on-paper").notebooks[0].grades:
            grade.manual_score, grade.needs_manual_grade = 1, False
        gradebook.db.commit()
    assert scores(room) == {"alpha": 2, "on-paper": 4}  # stock's penalty was the 7 that it saw
    room.submit("alpha", room.solved(square=WRONG))
    assert scores(room)["alpha"] == NO_SCORE
    room.submit("alpha", room.solved())
    edit_source(room, "root-test", points=5)
    assert scores(room)["alpha"] == NO_SCORE


def test_results_of_format_1_go_stale_too(tmp_path):
    room = Classroom(tmp_path, {}, name="checked")
    with tarfile.open(ROOT / "tests/compatibility/17138a8/graded_course.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    room.submit("student-right", room.solved(why="Second thoughts."))
    room.submit("student-wrong", "{")
    room.submit("student-blank", room.solved())
    room.submit("student-raised", room.blank())

    def ungraded():
        room.run("nbgrader", "export", "--assignment=checked")
        lines = (tmp_path / "grades.csv").read_text().splitlines()
        return {line.split(",")[3] for line in lines if "has changed" in line}

    assert ungraded() == {f"student-{name}" for name in ("right", "wrong", "blank", "raised")}
    edit_source(room, "root-test", source=json.dumps("another test"))
    assert len(ungraded()) == 8
