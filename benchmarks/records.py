"""CPU time and memory of `nbgrader export` and `course totals` at the end of a large term.

Three students' work on pqmass is really graded. Their submissions and results are then filed for
every student in six copies of that assignment, with late work, extensions, marks and comments.
"""

import argparse
import csv
import multiprocessing
import os
import random
import shutil
import subprocess
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import workloads
from courses import BIN, Classroom
from sqlalchemy import select

from course_utils.classroom import store
from course_utils.classroom.internals import open_course
from course_utils.classroom.records.database import tables
from course_utils.classroom.records.gradebook import Book, Earlier, open_gradebook
from course_utils.classroom.scores.staleness import graded_work
from course_utils.classroom.source.load import load_assignment
from course_utils.classroom.work import listing, read_work
from course_utils.model.files import write_folder

SOURCE = "pqmass"
ASSIGNMENTS = [f"hw{number}" for number in range(1, 7)]
SETTINGS = """
c.LatePolicy.grace_minutes = 10
c.LatePolicy.percent_per_day = 10
c.LatePolicy.cutoff_days = 5
c.LatePolicy.free_days = 3
c.Totals.drop_lowest = 1
"""
COMMENT = "The argument is sound as far as it goes, but say why the two samples are independent."


def due_date(name):
    return datetime(2020, 1, 15) + timedelta(weeks=2 * ASSIGNMENTS.index(name))


def graded_examples(folder):
    """Each example's notebook with its outputs, as students hand it in, and its results."""
    room = workloads.course_assignment(folder, SOURCE, 3)
    room.nbgrader("autograde")
    course = open_course(folder)
    return [
        (
            course.folder("autograded", SOURCE, student) / f"{SOURCE}.ipynb",
            store.load_results(course, SOURCE, student),
        )
        for student in course.students(SOURCE)
    ]


def hand_in(course, name, students, examples, rng):
    """Returns each student's example and time. One in five is late."""
    handed_in = {}
    for student in students:
        example = rng.randrange(len(examples))
        hours = rng.uniform(0, 150) if rng.random() < 0.2 else -rng.uniform(0, 72)
        handed_in[student] = example, due_date(name) + timedelta(hours=hours)
        stamp = {"timestamp.txt": f"{handed_in[student][1]} UTC".encode()}
        for step in ("submitted", "autograded"):
            folder = course.folder(step, name, student)
            write_folder(folder, stamp)
            os.link(examples[example][0], folder / f"{SOURCE}.ipynb")  # copies would fill a disk
    return handed_in


def file_results(course, gradebook, name, handed_in, examples):
    """As autograde does once a worker has answered."""
    assignment = load_assignment(course, name)
    book, digests = Book(gradebook, assignment), {}
    for student, (example, timestamp) in handed_in.items():
        folder, results = course.folder("submitted", name, student), examples[example][1]
        if example not in digests:
            digests[example] = read_work(course, folder, assignment.supplied).digest
        basis = results[SOURCE].basis
        basis.work, basis.listing = digests[example], listing(folder)
        book.record(student, timestamp, results, Earlier({}))
        write_folder(course.folder("autograded", name, student), store.result_files(results))
        graded = {"digest": basis.work, "timestamp": str(timestamp)}
        course.history.note({graded_work(name, student): graded})
    book.commit()


def mark_every_essay(gradebook):
    grades, comments = tables["grade"], tables["comment"]
    essays = select(tables["base_cell"].c.name).join(grades).where(grades.c.auto_score.is_(None))
    cells = select(tables["base_cell"].c.id).where(tables["base_cell"].c.name.in_(essays))
    gradebook.db.execute(
        comments.update().where(comments.c.cell_id.in_(cells)).values(manual_comment=COMMENT)
    )
    unmarked = grades.update().where(grades.c.auto_score.is_(None))
    gradebook.db.execute(unmarked.values(manual_score=1, needs_manual_grade=False))
    gradebook.db.commit()


def build_term(folder, size):
    examples, rng = graded_examples(folder / "examples"), random.Random(0)
    room = Classroom(folder / "term", name=SOURCE, config=SETTINGS)
    for name in ASSIGNMENTS:
        shutil.copytree(room.root / "source" / SOURCE, room.root / "source" / name)
    shutil.rmtree(room.root / "source" / SOURCE)
    course, students = open_course(room.root), [f"s{number:04}" for number in range(size)]
    handed_in = {name: hand_in(course, name, students, examples, rng) for name in ASSIGNMENTS}
    time.sleep(2.1)  # files that are newer than this get no listing
    with open_gradebook(course) as gradebook:
        for name in ASSIGNMENTS:
            gradebook.add_assignment(name, duedate=due_date(name))
            file_results(course, gradebook, name, handed_in[name], examples)
        mark_every_essay(gradebook)
        person = {"first_name": "Synthetic", "last_name": "Student", "email": "s@example.invalid"}
        gradebook.db.execute(tables["student"].update().values(**person))
        gradebook.db.commit()
    room.run("course", "extend", "hw2", *students[::20], "--days", "2")
    room.run("course", "excuse", "hw3", *students[::50])


def measure(root, *command):
    with open(os.devnull, "w") as quiet:
        process = subprocess.Popen([BIN / command[0], *command[1:]], cwd=root, stdout=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{' '.join(command):36} {seconds:5.1f} CPU s {megabytes:5.0f} MB", flush=True)


def statuses(path):
    with open(path, newline="", encoding="utf-8") as file:
        return {row["status"] for row in csv.DictReader(file)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=2000)
    parser.add_argument("--folder", type=Path, help="Keep the term here, and use it next time.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        root = folder / "term"
        if not root.exists():
            # A child would otherwise start out with this process's peak memory as its own.
            builder = multiprocessing.Process(target=build_term, args=(folder, options.students))
            builder.start()
            builder.join()
            assert builder.exitcode == 0
        measure(root, "nbgrader", "--version")
        measure(root, "nbgrader", "export")
        measure(root, "course", "totals", "--to", "totals.csv")
        assert statuses(root / "grades.csv") == {"graded", "excused"}
        assert statuses(root / "totals.csv") == {"final"}


if __name__ == "__main__":
    main()
