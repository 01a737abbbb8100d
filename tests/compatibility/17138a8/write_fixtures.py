"""Write this folder's fixtures with the real commands of commit 17138a8.

Run it with the Python of a checkout of that commit, after `make install` there:

    OLD_CHECKOUT/.venv/bin/python tests/compatibility/17138a8/write_fixtures.py

The courses are archives, which keep their file times and are out of reach of .gitignore. There is
no reason to write them again, and no other commit may: they stand for courses that are in use.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import course_utils

HERE = Path(__file__).parent
OLD = Path(course_utils.__file__).parents[1]
sys.path.insert(0, str(OLD / "tests"))

from courses import CHECKS, Classroom, checked, ordinary  # noqa: E402
from lms_files import zipped  # noqa: E402

DEADLINE = "2030-03-01 12:00:00 UTC"
LATE_PENALTY = """
from nbgrader.plugins import LateSubmissionPlugin


class HalfOff(LateSubmissionPlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return score / 2


c.AssignLatePenalties.plugin_class = HalfOff
"""
STUDENTS = ["right", "wrong", "raised", "blank", "corrupt", "late", "extended", "unmarked"]
LATE = ("late", "extended")


def work(room):
    """What each student hands in."""
    notebooks = {student: room.solved() for student in STUDENTS}
    notebooks["wrong"] = room.solved(double="def double(x):\n    return -2 * x")
    notebooks["raised"] = room.solved(
        square="def square(x):\n    return x * missing", root="1 / 0\ndef root(x): ..."
    )
    notebooks["blank"] = room.blank()
    notebooks["corrupt"] = json.dumps(room.solved())[:-40]
    return notebooks


def import_from_canvas(room):
    """Returns each student's id."""
    files, ids = {}, {}
    sheet = ["Student,ID,SIS User ID,SIS Login ID,Section,Plain (42)", "Points Possible,,,,,10.00"]
    for number, (student, notebook) in enumerate(work(room).items(), 11):
        late = "_LATE" if student in LATE else ""
        files[f"{student}student{late}_{number}_9{number}_plain.ipynb"] = notebook
        sheet.append(f'"{student.title()}, Student",{number},,s{number},A,')
        ids[student] = f"{student}student-{number}"
    room.write("lms/plain.zip", zipped(files))
    room.write("lms/plain.csv", "\n".join(sheet) + "\n")
    room.run("course", "import", "plain", "lms/plain.zip")
    return ids


def import_from_moodle(room):
    """Returns each student's id."""
    files = {}
    sheet = [
        "Identifier,Full name,Status,Grade,Maximum grade,Grade can be changed,"
        "Last modified (submission),Last modified (grade),Feedback comments"
    ]
    for number, (student, notebook) in enumerate(work(room).items(), 71):
        name = f"Student {student.title()}"
        time = "Friday, 1 March 2030, " + ("3:30 PM" if student in LATE else "9:00 AM")
        files[f"{name}_{number}_assignsubmission_file/checked.ipynb"] = notebook
        sheet.append(f'Participant {number},{name},Submitted for grading,,10.00,Yes,"{time}",-,')
    room.write("lms/checked.zip", zipped(files))
    room.write("lms/checked.csv", "\n".join(sheet) + "\n")
    options = "--worksheet", "lms/checked.csv", "--timezone", "UTC"
    room.run("course", "import", "checked", "lms/checked.zip", *options)
    return {student: f"student-{student}" for student in STUDENTS}


def mark(room, ids):
    """What a TA does in the formgrader, through the same API."""
    room.mark_by_hand(ids["right"], "why", 3, "Clear and complete.")
    room.mark_by_hand(ids["wrong"], "why", 1.5, "Half of the argument is there.")
    room.mark_by_hand(ids["wrong"], "double-test", 0.5)
    room.mark_by_hand(ids["raised"], "why", 2)
    room.mark_by_hand(ids["late"], "why", 2, "Good, though it came late.")
    room.mark_by_hand(ids["extended"], "why", 2)
    with room.gradebook() as gradebook:
        notebook = room.name, room.name
        gradebook.find_grade("root-test", *notebook, ids["right"]).extra_credit = 0.25
        gradebook.find_comment("square", *notebook, ids["raised"]).manual_comment = "A stray name."
        gradebook.find_submission_notebook(*notebook, ids["extended"]).flagged = True
        gradebook.db.commit()
        gradebook.grant_extension(room.name, ids["extended"], days=1)


def write_graded_course(root):
    plain = Classroom(root, ordinary(), config=LATE_PENALTY, name="plain")
    with_checks = Classroom(root, checked(), CHECKS, config=LATE_PENALTY, name="checked")
    for room, take_in in ((plain, import_from_canvas), (with_checks, import_from_moodle)):
        room.release()
        room.run("nbgrader", "db", "assignment", "add", room.name, f"--duedate={DEADLINE}")
        ids = take_in(room)
        room.nbgrader("autograde", code=1)  # the corrupt file is not graded
        mark(room, ids)
        room.nbgrader("generate_feedback")
        filled = HERE / f"{room.name}_filled.csv"
        filled.unlink(missing_ok=True)
        room.run("course", "export", room.name, f"lms/{room.name}.csv", "--out", filled)
    plain.export()
    shutil.copy(root / "grades.csv", HERE / "exported.csv")


def write_assignments(root):
    """The four assignments without their banks, and a solved copy of each release."""
    for folder in sorted((OLD / "source").iterdir()):
        room = Classroom(root, name=folder.name)
        room.write(f"release/{room.name}/{room.name}.ipynb", released_notebook(room.name))
        room.submit("solved", room.solved())
    shutil.rmtree(root / "release")
    for bank in root.glob("source/*/staff/bank*.toml"):
        bank.unlink()


def released_notebook(name):
    return (OLD / "release" / name / f"{name}.ipynb").read_bytes()


def without_owner(member):
    if "__pycache__" in member.name:
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack(write, name):
    with tempfile.TemporaryDirectory() as folder, tarfile.open(HERE / name, "w:xz") as archive:
        write(Path(folder))
        for path in sorted(Path(folder).iterdir()):
            archive.add(path, path.name, filter=without_owner)


if __name__ == "__main__":
    commit = subprocess.check_output(["git", "-C", OLD, "rev-parse", "HEAD"], text=True)
    if not commit.startswith(HERE.name):
        sys.exit(f"This Python has the grader of {commit[:7]}, not of {HERE.name}.")
    pack(write_graded_course, "graded_course.tar.xz")
    pack(write_assignments, "assignments.tar.xz")
