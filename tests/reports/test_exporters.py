"""`nbgrader export` with any exporter, and from wherever staff may run it."""

import subprocess

import pytest
from terms import as_nameless_user, marked_class, read_rows

pytestmark = pytest.mark.slow

CUSTOM = """
from nbgrader.plugins import CsvExportPlugin

class Custom(CsvExportPlugin):
    def export(self, gradebook):
        super().export(gradebook)
        gradebook.add_student("careless")
"""


@pytest.fixture
def room(tmp_path_factory, tmp_path):
    return marked_class(tmp_path_factory, tmp_path / "course", "c.LatePolicy.percent_per_day = 25")


def exported(room, *options, code=0):
    output = room.run("nbgrader", "export", *options, code=code)
    return {row["student_id"]: row["score"] for row in read_rows(room.root / "grades.csv")}, output


def test_no_exporter_gives_a_false_zero_or_a_stale_score(room):
    room.write("exporter.py", CUSTOM)
    for student in ("absent", "excused", "new"):
        room.run("nbgrader", "db", "student", "add", student)
    room.run("course", "excuse", "hw", "excused")
    custom = "--exporter=exporter.Custom"
    assert exported(room, custom)[0] == {
        "absent": "0.0",
        "alpha": "10.0",
        "beta": "4.0",
        "new": "0.0",
    }

    room.submit("new", room.solved())
    room.submit("alpha", "{")
    room.run("course", "extend", "hw", "beta", "--days=1")
    rows, _ = exported(room, "--exporter=nbgrader.plugins.CsvExportPlugin")
    assert rows == {"absent": "0.0", "alpha": "", "beta": "6.0", "excused": "", "new": ""}
    assert len(read_rows(room.root / "grades.csv")[0]) == 11
    rows, output = exported(room, custom, code=1)
    assert rows == {"absent": "0.0", "beta": "6.0"} and "alpha is left out, for hw" in output
    assert exported(room, custom, "--student=beta")[0] == {"beta": "6.0"}
    assert "no assignment 'wh'" in room.run("nbgrader", "export", "--assignment=wh", code=1)


def test_a_read_only_course_and_a_user_with_no_name(room, tmp_path):
    subprocess.run(["chmod", "-R", "a-w", room.root], check=True)
    try:
        assert as_nameless_user(room, "nbgrader", "export", f"--to={tmp_path}/out.csv")[0] == 0
    finally:
        subprocess.run(["chmod", "-R", "u+w", room.root], check=True)
    assert [row["score"] for row in read_rows(tmp_path / "out.csv")] == ["10.0", "4.0"]
    assert "Name another place" in room.run("nbgrader", "export", "--to=nowhere/out.csv", code=1)
