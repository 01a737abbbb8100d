"""Random terms, played through the real commands against a simple model.

After every step, each output must show the model's score or say why it has none.
TERMS=20 STEPS=100 in the environment plays more and longer ones.
"""

import csv
import os
import random
import re
import shutil
import time
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
import term_model as model
from courses import essay, function, graded, notebook, text
from terms import Scripted, read_rows

pytestmark = pytest.mark.slow

TERMS, STEPS = int(os.environ.get("TERMS", 1)), int(os.environ.get("STEPS", 8))
FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
POLICY = f"""
c.LatePolicy.grace_minutes = {60 * model.GRACE_HOURS}
c.LatePolicy.percent_per_day = {model.PERCENT_PER_DAY}
c.LatePolicy.cutoff_days = {model.CUTOFF_DAYS}
c.LatePolicy.free_days = {model.FREE_DAYS}
"""
CODE = {"right": "abs(x)", "sloppy": "x", "wrong": "0"}
SHEET = "Student,ID,SIS User ID,SIS Login ID,Section,{} (42)\nPoints Possible,,,,,100\n" + "".join(
    f"Synthetic {who},{number},,{who},A,\n" for number, who in enumerate(model.STUDENTS, 1)
)


def at(hour):
    return f"{datetime(2020, 1, 10) + timedelta(hours=hour)} UTC"


def source_notebook(source, prose=""):
    test = "assert size(2) == 2" + "\nassert size(-2) == 2" * source.strict
    return notebook(
        text(f"Two questions. {prose}"),
        function("size", "abs(x)"),
        graded("size-test", source.test_points, test),
        essay("why", source.essay_points, "A model answer of some length."),
    )


class Game:
    """Each action is done to the course and to the model. It returns False if it cannot be."""

    def __init__(self, folder, rng):
        self.rng, self.term = rng, model.Term(one=0, two=72)
        self.room = room = Scripted(
            folder, source_notebook(model.Source()), config=POLICY, name="one"
        )
        room.write("roster.csv", "\n".join(["id", *model.STUDENTS]))
        room.run("nbgrader", "db", "student", "import", "roster.csv")
        for name, assignment in self.term.assignments.items():
            self.choose(name, "alpha")
            self.write_source()
            room.write(f"{name}.csv", SHEET.format(name))
            room.run("nbgrader", "db", "assignment", "add", name, f"--duedate={at(assignment.due)}")
        room.run("nbgrader", "generate_assignment", "*")

    def choose(self, name, who):
        self.name = self.room.name = name
        self.who, self.assignment = who, self.term.assignments[name]
        self.student = self.assignment.students[who]
        self.folder = self.room.root / "submitted" / who / name

    def write_source(self):
        source = self.assignment.source
        prose = str(self.rng.random())
        self.room.write(f"source/{self.name}/{self.name}.ipynb", source_notebook(source, prose))
        self.room.write(f"source/{self.name}/data.txt", str(source.data))

    def submit(self, code=None):
        code = code or self.rng.choice(["right", "right", "sloppy", "wrong"])
        work = model.Work(
            code, "" if code == "corrupt" else self.rng.choice(["One.", "One.", "Two."])
        )
        content = "{"
        if code != "corrupt":
            content = self.room.solved(
                size=f"def size(x):\n    return {CODE[code]}", why=work.essay
            )
        self.student.work = work
        self.student.time = self.assignment.due + self.rng.choice([-5, 1, 2, 25, 26, 60, 97, 98])
        self.room.submit(self.who, content)
        self.room.submit(self.who, at(self.student.time), "timestamp.txt")

    def corrupt(self):
        self.submit("corrupt")

    def withdraw(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.student.work = None

    def waive_lateness(self):
        (self.folder / "timestamp.txt").unlink(missing_ok=True)
        self.student.time = None

    def change_source(self):
        choices = {"test_points": (4, 7), "essay_points": (1, 2), "strict": (0, 1), "data": (0, 1)}
        field = self.rng.choice(list(choices))
        changed = {field: self.rng.choice(choices[field])}  # if it is the same, only prose changes
        self.assignment.source = replace(self.assignment.source, **changed)
        self.write_source()

    def move_deadline(self):
        self.assignment.due = due = self.rng.choice([0, 24, 72, 96])
        self.room.run("nbgrader", "db", "assignment", "add", self.name, f"--duedate={at(due)}")

    def extend(self):
        days = self.rng.randint(1, 3)
        until = self.assignment.due + 24 * days
        choices = [(("days", days), f"--days={days}"), (("until", until), f"--until={at(until)}")]
        if self.student.extension:
            choices.append((None, "--revoke"))
        self.student.extension, option = self.rng.choice(choices)
        self.room.run("course", "extend", self.name, self.who, option)

    def excuse(self):
        self.room.run("course", "excuse", self.name, self.who, *["--revoke"] * self.student.excused)
        self.student.excused = not self.student.excused

    def mark(self):
        students = self.assignment.students
        ready = [
            who
            for who in students
            if students[who].work and self.assignment.is_graded(students[who])
        ]
        points = self.assignment.source.essay_points
        for who in self.rng.sample(ready, min(2, len(ready))):
            value = self.rng.choice([0.5, points])
            students[who].mark = model.Mark(value, students[who].work.essay, points)
            self.room.mark_by_hand(who, "why", value)
        return bool(ready)

    def autograde(self, only=model.STUDENTS, *options):
        students = self.assignment.students
        chosen = [who for who in only if students[who].work]
        if not chosen:
            return False
        self.assignment.autograde(chosen)
        fails = any(students[w].work.code == "corrupt" and not students[w].excused for w in chosen)
        self.room.nbgrader("autograde", *options, code=int(fails))
        return True

    def autograde_one(self):
        return self.autograde(
            [self.who], "--student", self.who, *["--force"] * self.rng.randint(0, 1)
        )

    def kill(self):
        """Whatever moment the run dies at, a score that is given is right, and a rerun mends it."""
        if not any(student.work for student in self.assignment.students.values()):
            return False
        run = self.room.start("nbgrader", "autograde", self.name, "--force")
        started = time.time()
        if self.rng.random() < 0.7:  # near the moment at which a student's marks are stored
            while run.poll() is None and not written_since(self.room.root / "autograded", started):
                time.sleep(0.001)
        time.sleep(self.rng.uniform(0, 0.02))
        run.kill()
        run.communicate()
        self.assignment.autograde([w for w, s in self.assignment.students.items() if s.work])
        for student in self.assignment.students.values():
            if student.mark and student.work and student.mark.essay != student.work.essay:
                student.mark.in_doubt = True
        for who, row in self.exported()[self.name].items():
            statuses, score = self.term.standing(self.name, who)
            if row["status"] == "graded":
                assert "graded" in statuses and float(row["score"]) == pytest.approx(score)
        return self.autograde()

    def lose_gradebook(self):
        (self.room.root / "gradebook.db").unlink()
        self.room.run("course", "restore")
        for assignment in self.term.assignments.values():
            assignment.update_gradebook()

    def exported(self, *options):
        self.room.run("nbgrader", "export", *options)
        rows = {name: {} for name in self.term.assignments}
        for row in read_rows(self.room.root / "grades.csv"):
            rows[row["assignment"]][row["student_id"]] = row
        return rows


def written_since(folder, moment):
    try:
        return any(path.stat().st_mtime > moment for path in folder.glob("*/*"))
    except OSError:
        return True


ACTIONS = {
    Game.submit: 5,
    Game.autograde: 6,
    Game.mark: 6,
    Game.autograde_one: 2,
    Game.change_source: 3,
    Game.extend: 2,
    Game.kill: 2,
    **dict.fromkeys([Game.corrupt, Game.withdraw, Game.waive_lateness, Game.move_deadline], 1),
    **dict.fromkeys([Game.excuse, Game.lose_gradebook], 1),
}


def same(shown, score, digits=2):
    return shown == "" if score is None else abs(float(shown) - score) < 0.51 * 10**-digits


def check_export(game):
    """Returns each status, and score so far, by assignment and student."""
    seen = {}
    for name, rows in game.exported().items():
        assert rows.keys() == set(model.STUDENTS)
        for who, row in rows.items():
            statuses, score = game.term.standing(name, who)
            assert row["status"] in statuses, (name, who, row["problem"])
            assert same(row["score"], 0 if row["status"] == "no submission" else score), (name, who)
            assert bool(row["problem"]) == (row["status"] == "not graded")
            seen[name, who] = row["status"], score
    return seen


def check_stocks_exporter(game, seen):
    for name, rows in game.exported("--exporter=nbgrader.plugins.CsvExportPlugin").items():
        for who, row in rows.items():
            status, score = seen[name, who]
            if status != "awaiting marking" or row["score"]:
                assert same(row["score"], 0 if status == "no submission" else score), (name, who)


def check_totals(game, seen):
    game.room.run("course", "totals", "--to", "totals.csv")
    for row in read_rows(game.room.root / "totals.csv"):
        who, earned, possible, is_final = row["student_id"], 0, 0, True
        for name, assignment in game.term.assignments.items():
            status, score = seen[name, who]
            if status == "no submission" and any(
                s.work or s.graded for s in assignment.students.values()
            ):
                status, score = "graded", 0
            is_final &= status in ("graded", "excused")
            if score is not None:
                earned, possible = earned + score, possible + assignment.points
        assert same(row["total"], 100 * earned / possible if possible else None), who
        assert (row["status"] == "final") == is_final == (not row["unfinished"]), who
        assert int(row["late_days_used"]) == game.term.shares_kept(who)[1], who


def check_pages_and_sheet(game, seen):
    room, name = game.room, game.name
    feedback = room.start("nbgrader", "generate_feedback", name).communicate()[0]
    room.run("course", "report", name)
    table = (room.root / f"reports/{name}.html").read_text().partition('id="students"')[2]
    table = table.partition("</table>")[0]
    room.run("course", "export", name, f"{name}.csv", "--out", "filled.csv")
    with open(room.root / "filled.csv", newline="") as file:
        sheet = {row[3]: row[-1] for row in csv.reader(file)}
    for who in model.STUDENTS:
        status, score = seen[name, who]
        percent = 100 * score / game.assignment.points if status == "graded" else None
        assert same(sheet.get(who, ""), percent), who
        (row,) = [row for row in table.split("</tr>") if re.search(rf">\s*{who}\s*<", row)]
        assert status.capitalize() in row, who
        assert same(re.findall('data-value="(.*?)"', row)[-1], -1 if score is None else score), who
        page = room.root / "feedback" / who / name / f"{name}.html"
        if page.exists():
            shown = re.search('id="score">([^<]*)(.*?)</p>', page.read_text(), re.S)
            assert (
                shown[1].strip() == status.capitalize() if score is None else same(shown[1], score)
            )
            assert ("so far" in shown[2]) == (status == "awaiting marking"), who
        elif status not in ("no submission", "excused"):
            assert score is None and re.search(f"No feedback for .*{who}", feedback), feedback


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + TERMS))
def test_every_output_shows_the_right_score_or_says_why_it_has_none(tmp_path, seed):
    rng = random.Random(seed)
    game = Game(tmp_path, rng)
    for name in game.term.assignments:  # so that even a short term has something at stake
        for who in rng.sample(model.STUDENTS, 2):
            game.choose(name, who)
            game.submit()
        game.autograde()
        game.mark()
    check_export(game)
    for step in range(STEPS):
        done = False
        while done is False:
            game.choose(rng.choice(list(game.term.assignments)), rng.choice(model.STUDENTS))
            (action,) = rng.choices(list(ACTIONS), list(ACTIONS.values()))
            done = action(game)
        print(step, action.__name__, game.name, game.who)
        seen = check_export(game)
        for check in (check_stocks_exporter, check_totals, check_pages_and_sheet):
            check(game, seen)
