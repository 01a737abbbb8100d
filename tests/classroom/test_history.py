"""The history of what people entered, and restoring a lost gradebook from it."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest
from courses import ROOT, find
from nbgrader.api import Base
from sqlalchemy import NullPool, create_engine
from terms import Scripted, marked_class, scores

from course_utils.classroom.records.recording import unrecorded_gradebook

pytestmark = pytest.mark.slow

HISTORY = "gradebook-history.jsonl"
# A script that has loaded the course's config. test_formgrader.py covers the formgrader's saves.
SCRIPT = """
from nbgrader.api import Gradebook
from course_utils.classroom.internals import open_course

gradebook = Gradebook(open_course().directory.db_url, "generative-models")
where = "why", "hw", "hw", "beta"
grade = gradebook.find_grade(*where)
grade.manual_score, grade.extra_credit = 1.5, 1
gradebook.db.commit()
gradebook.find_comment(*where).manual_comment = "Né,\\nno."
gradebook.db.commit()
gradebook.find_submission_notebook(*where[1:]).flagged = True
gradebook.db.commit()
gradebook.grant_extension("hw", "beta", days=2)
grade.manual_score = 0.25
gradebook.db.flush()
gradebook.db.rollback()
gradebook.db.commit()
"""


@pytest.fixture
def room(tmp_path_factory, tmp_path):
    return marked_class(tmp_path_factory, tmp_path)


def everything(room):
    """What the gradebook holds, through nbgrader's API."""
    with room.gradebook() as gradebook:
        found = {
            s.id: (s.first_name, s.last_name, s.email, s.lms_user_id) for s in gradebook.students
        }
        for assignment in gradebook.assignments:
            found[assignment.name] = assignment.duedate, assignment.max_score
            for submission in assignment.submissions:
                (notebook,) = submission.notebooks
                found[assignment.name, submission.student_id] = (
                    (submission.timestamp, submission.extension, notebook.flagged),
                    {
                        g.name: (g.auto_score, g.manual_score, g.extra_credit, g.needs_manual_grade)
                        for g in notebook.grades
                    },
                    {c.name: (c.auto_comment, c.manual_comment) for c in notebook.comments},
                )
    return found


def test_every_way_in_is_recorded_and_restored(room):
    room.run("nbgrader", "export")  # finds the marks that a plain script entered
    as_ta = {"LOGNAME": "ta-one", "PATH": "/usr/bin"}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=room.root, env=as_ta, check=True)
    room.run(
        "nbgrader", "db", "student", "add", "gamma", "--last-name=Synthetic", "--lms-user-id=7"
    )
    room.run("nbgrader", "db", "assignment", "add", "hw", "--duedate=2020-03-01 13:00 UTC")
    room.run("nbgrader", "db", "assignment", "add", "quiz")
    room.run("course", "extend", "hw", "gamma", "--days", "1.5", "--reason", "was ill")
    before = everything(room)
    (room.root / "gradebook.db").unlink()

    listed = re.sub(" +", " ", room.run("course", "history", "hw"))
    for line in (
        "unknown (found by nbgrader export) alpha hw/why mark: none -> 3",
        "ta-one (-c) beta hw/why mark: 3 -> 1.5",
        "beta hw/why extra credit: none -> 1",
        'beta hw/why comment: none -> "Né,\\nno."',
        "beta hw flag: none -> yes",
        "beta hw nbgrader extension: none -> 2 days",
        "(nbgrader db) hw due date: 2020-03-01 12:00:00 UTC -> 2020-03-01 13:00:00 UTC",
        "(course extend) gamma hw extension: none -> 1 day 12 hours, because: was ill",
    ):
        assert line in listed
    assert "0.25" not in listed and " alpha " not in room.run("course", "history", "--student=beta")
    assert "students: 3, manual marks: 2, comments: 2" in room.run("course", "restore")
    assert everything(room) == before
    assert "Nothing was restored" in room.run("course", "restore")


def test_saves_from_two_processes_at_once_are_all_recorded(room):
    room.run("nbgrader", "export")
    runs = []
    for name in "ab":
        room.write(f"{name}.csv", "\n".join(["id", *(f"{name}{number}" for number in range(30))]))
        runs.append(room.start("nbgrader", "db", "student", "import", f"{name}.csv"))
    room.run("nbgrader", "export")
    for run in runs:
        output = run.communicate()[0]
        assert run.returncode == 0, output
    listed = room.run("course", "history", "--all")
    assert len(re.findall(r"\(nbgrader db\) +[ab]\d+ +student: none", listed)) == 60
    assert not re.search(r"unknown .* student:", listed)


def overwrite_a_page_of_marks(path):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'grade'").fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with open(path, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def start_afresh(path):
    path.unlink()
    Base.metadata.create_all(create_engine(f"sqlite:///{path}", poolclass=NullPool))
    with unrecorded_gradebook(path, "generative-models") as gradebook:
        gradebook.add_assignment("hw")


LOSSES = {
    "emptied": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_text("Not a database. " * 99),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:20_000]),
    "a bad page": overwrite_a_page_of_marks,
    "an older copy": lambda path: shutil.copy(path.with_name("backup"), path),
    "made anew by a script": start_afresh,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_gradebook_is_noticed_and_restored(room, loss):
    shutil.copy(room.root / "gradebook.db", room.root / "backup")
    room.mark_by_hand("beta", "why", 1)
    room.run("nbgrader", "db", "student", "add", "beta", "--email=beta@example.invalid")
    room.run("course", "extensions")
    LOSSES[loss](room.root / "gradebook.db")
    output = room.run("nbgrader", "export", code=1)
    assert "course restore" in output and "Traceback" not in output
    room.run("course", "restore")
    assert scores(room) == {"alpha": 10, "beta": 6} and any(
        room.root.glob("gradebook.db.damaged-*")
    )


def test_no_command_starts_an_empty_gradebook(room):
    room.write("grades.csv", "earlier grades")
    (room.root / "gradebook.db").unlink()
    for command in (
        "nbgrader export",
        "nbgrader export --exporter=nbgrader.plugins.CsvExportPlugin",
        "nbgrader autograde hw",
        "nbgrader generate_assignment hw",
        "nbgrader generate_feedback hw",
        "nbgrader db student list",
        "nbgrader db upgrade",
        "course report hw",
        "course totals",
    ):
        output = room.run(*command.split(), code=1)
        assert "course restore" in output and "Traceback" not in output, command
    assert not (room.root / "gradebook.db").exists()
    assert (room.root / "grades.csv").read_text() == "earlier grades"

    (room.root / HISTORY).unlink()  # the results still show that there was one
    assert "course restore" in room.run("nbgrader", "db", "student", "list", code=1)
    assert "manual marks, names and due dates are not restored" in room.run("course", "restore")
    assert room.totals() == {"alpha": 7, "beta": 5}


def test_a_restored_mark_is_reviewed_if_its_points_have_moved_since(room):
    room.run("nbgrader", "db", "student", "remove", "beta", "--force")
    room.run("nbgrader", "export")
    (room.root / "gradebook.db").unlink()
    source = room.read("source/hw/hw.ipynb")
    find(source, "why")["metadata"]["nbgrader"]["points"] = 30
    room.write("source/hw/hw.ipynb", source)
    room.run("course", "restore")
    found = everything(room)
    assert "beta" not in found and found["hw", "alpha"][1]["why"] == (None, 3, None, True)


def test_a_torn_damaged_or_lost_history(room):
    room.run("course", "excuse", "hw", "beta")
    path = room.root / HISTORY
    whole = path.read_bytes()
    path.write_bytes(whole + b'{"when":"20')  # as a killed writer leaves it
    room.run("course", "excuse", "hw", "alpha")
    assert [json.loads(line)["kind"] for line in path.read_bytes().splitlines()][-2:] == [
        "excusal"
    ] * 2
    path.write_bytes(b"nonsense\n" + whole)
    assert "has a damaged line" in room.run("nbgrader", "export", code=1)
    path.unlink()
    assert "Put it back" in room.run("nbgrader", "export", code=1)
    room.run("course", "restore")
    assert scores(room) == {"alpha": 10, "beta": 8} and "Clear." in path.read_text()


def test_all_that_a_gradebook_of_17138a8_held_comes_back(tmp_path):
    room = Scripted(tmp_path, {}, name="plain")
    with tarfile.open(ROOT / "tests/compatibility/17138a8/graded_course.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    before = everything(room)
    room.run("nbgrader", "db", "student", "list")  # any command begins the history
    (tmp_path / "gradebook.db").unlink()
    room.run("course", "restore")
    assert everything(room) == before


def test_a_misspelt_name_is_not_an_empty_history(room):
    assert "no student alfa" in room.run("course", "history", "--student=alfa", code=1)
