"""A small class that has been graded and marked, for tests of what happens to its records next."""

import csv
import functools
import shutil
import subprocess

import pytest
from courses import BIN, Classroom, cell, ordinary

from course_utils.classroom.records.recording import unrecorded_gradebook

DUE = "2020-03-01 12:00:00 UTC"
WRONG = "def square(x):\n    return x + x"


class Scripted(Classroom):
    """Its gradebook is a plain script's, whatever config an earlier test has loaded here."""

    def gradebook(self):
        return unrecorded_gradebook(self.root / "gradebook.db", "generative-models")


@functools.cache
def _marked_class(base):
    source = ordinary()
    source["cells"].append(cell("Say more.", kind="markdown") | {"id": "prose"})
    room = Scripted(base / "marked-class", source, {"given.txt": "1"})
    room.release().run("nbgrader", "db", "assignment", "add", "hw", f"--duedate={DUE}")
    room.submit("alpha", room.solved())
    room.submit("alpha", "2020-03-01 11:00:00 UTC", "timestamp.txt")
    room.submit("beta", room.solved(square=WRONG))
    room.submit("beta", "2020-03-02 15:00:00 UTC", "timestamp.txt")
    room.nbgrader("autograde")
    room.mark_by_hand("alpha", "why", 3, "Clear.")
    room.mark_by_hand("beta", "why", 3)
    return room


def marked_class(tmp_path_factory, folder, config=""):
    """Of 10 points alpha has 10 and beta 8. Beta is 27 hours late, which costs nothing as yet."""
    room = Scripted(folder, {})
    shutil.copytree(_marked_class(tmp_path_factory.getbasetemp()).root, folder, dirs_exist_ok=True)
    configure(room, config)
    return room


def configure(room, lines):
    with open(room.root / "nbgrader_config.py", "a") as config:
        config.write(f"\n{lines}\n")


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scores(room):
    """Each student's exported score if it is final, and otherwise their status."""
    rows = room.export()
    assert all(row["score"] == "" for row in rows.values() if row["status"] == "not graded")
    return {
        student: float(row["score"]) if row["status"] == "graded" else row["status"]
        for student, row in rows.items()
    }


def as_nameless_user(room, program, *args):
    """Runs a command as a user who has no passwd entry, and whom file permissions bind."""
    command = ["unshare", "-U", "--map-user=54321", "--map-group=54321"]
    if subprocess.run([*command, "true"]).returncode:
        pytest.skip("another user needs user namespaces")
    command += ["env", "-u", "USER", "-u", "LOGNAME", BIN / program, *args]
    run = subprocess.run(command, cwd=room.root, capture_output=True, text=True, errors="replace")
    assert "Traceback" not in run.stderr, run.stderr
    return run.returncode, run.stdout + run.stderr
