"""Random notebooks, answers and edits get the marks of a forced run of every cell.

Each test gives partial credit that is a hash of all that the answer returns, so a mark moves with
any difference in a variable, a file or a random stream.
"""

import os
import random
import shutil

import pytest
from courses import Classroom, answer, cell, demo, graded, hidden, locked, notebook, text

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("SAME_MARKS_SEEDS", 2)))
SETUP = """
import collections, math, random, zlib
from tally import tick, ticks
import numpy as np
from course_utils.checks import check, check_hidden
items, table, level = [1], {"k": 1}, 1
array, rng = np.ones(3), np.random.default_rng(0)
alias = array[:2]
counts, stream = collections.defaultdict(int), iter(range(99))
class Total:
    value = 0
    def __add__(self, more):
        self.value += more
        return self.value
total = Total()
def share(value):
    return zlib.crc32(repr(value).encode()) % 1000 / 1000
"""
TALLY = "calls = []\ndef tick(): calls.append(1)\ndef ticks(): return len(calls)"
EFFECTS = [
    "items.append({n})",
    "table['k'] = {n}",
    "level = {n}",
    "array += {n}",
    "alias[0] = {n}",
    "print(rng.random({n}))",
    "print(np.random.rand({n}))",
    "print(random.random())",
    "np.random.seed({n})",
    "print(np.random.default_rng().random())",
    "extra = {n}",
    "def helper(): return {n}",
    "import statistics as stats",
    "np.savetxt('numbers.txt', [{n}])",
    "math.answer = {n}",
    "print(f0(), f1())",
    "own = [{n}]; print(own)",
    "print(array.sum() * {n})",
    "print(level + {n})",
    "print(counts[{n}])",
    "print({n} in stream)",
    "print(total + {n})",
    "tick()",
]
LEANINGS = [
    "len(items)",
    "items.append(0) or len(items)",
    "table['k']",
    "level",
    "len(counts)",
    "next(stream, 0)",
    "total.value",
    "ticks()",
    "array.sum()",
    "alias[0]",
    "rng.random()",
    "np.random.rand()",
    "random.random()",
    "np.random.default_rng().random()",
    "extra",
    "globals().get('extra', 0)",
    "helper()",
    "stats.mean([1, 2])",
    "float(np.loadtxt('numbers.txt'))",
    "getattr(math, 'answer', 0)",
    "seen.append(1) or len(seen)",
    "fitted",
    "7",
    "7",
]
EXERCISES, STUDENTS = 4, 8


def effect(rng):
    return rng.choice(EFFECTS).format(n=rng.randint(2, 9))


def solution(number, body):
    return f"def f{number}(seen=[]):\n    ### BEGIN SOLUTION\n    {body}\n    ### END SOLUTION"


def ordinary_test(rng, number):
    before = effect(rng) if rng.random() < 0.4 else "pass"
    before = "pass" if "f1()" in before else before
    return f"{before}\nvalue = f{number}()\n1 if value == 7 else share(value)"


def hidden_check(rng, number):
    """It passes the solution, and about half of the other values."""
    return (
        f"def test_{number}(student):\n    value = student.f{number}()\n"
        f"    assert value == 7 or zlib.crc32(repr(value).encode(), {rng.randrange(99)}) % 2\n"
    )


class Term:
    def __init__(self, folder, rng):
        self.rng, self.checks = rng, {n: hidden_check(rng, n) for n in range(EXERCISES)}
        cells = [text("Words."), locked("setup", SETUP)]
        for n in range(EXERCISES):
            cells += [demo(f"demo{n}a", effect(rng)), answer(f"f{n}", solution(n, "return 7"))]
            cells += [demo(f"demo{n}b", effect(rng))]
            cells += [graded(f"f{n}-plain", 1, ordinary_test(rng, n))]
            cells += [graded(f"f{n}-check", 1, hidden("", f'check_hidden("test_{n}")'))]
            if n == 1:
                cells += [answer("capstone", "### BEGIN SOLUTION\nfitted = 7\n### END SOLUTION")]
                cells += [graded("capstone-test", 1, "1 if fitted == 7 else share(fitted)")]
        self.source = notebook(*cells)
        self.room = Classroom(folder / "planned", self.source, self.files()).release()

    def files(self):
        checks = "import zlib\n" + "".join(self.checks.values())
        return {"staff/hidden.py": checks, "tally.py": TALLY}

    def submit(self, student):
        rng = self.rng
        answers = {
            f"f{n}": f"def f{n}(seen=[]):\n    return {rng.choice(LEANINGS)}"
            for n in range(EXERCISES)
        }
        seeding = rng.choice(["", "np.random.seed(1)\n"])
        capstone = f"seen = []\nfitted = {rng.choice(LEANINGS[:-3])}"
        nb = self.room.solved(**answers, capstone=seeding + capstone)
        if rng.random() < 0.5:
            nb["cells"].insert(rng.randrange(2, len(nb["cells"])), cell(effect(rng)))
        self.room.submit(student, nb)

    def edit(self):
        rng = self.rng
        named = {c["metadata"].get("nbgrader", {}).get("grade_id"): c for c in self.source["cells"]}
        n = rng.randrange(EXERCISES)
        match rng.choice(["demo", "demo", "test", "test", "check", "points"]):
            case "demo":
                named[f"demo{n}{rng.choice('ab')}"]["source"] = effect(rng)
            case "test":
                named[f"f{n}-plain"]["source"] = ordinary_test(rng, n)
            case "check":
                self.checks[n] = hidden_check(rng, n)
            case "points":
                named[f"f{n}-check"]["metadata"]["nbgrader"]["points"] += 1
        self.source["cells"][0]["source"] += " More words."
        self.room.write("source/hw/hw.ipynb", self.source)
        self.room.write("source/hw/staff/hidden.py", self.files()["staff/hidden.py"])
        self.submit(f"student-{rng.randrange(STUDENTS)}")

    def whole_marks(self):
        twin = Classroom.__new__(Classroom)
        twin.root, twin.name = self.room.root.with_name("whole"), "hw"
        shutil.rmtree(twin.root, ignore_errors=True)
        shutil.copytree(self.room.root, twin.root)
        twin.nbgrader("autograde", "--force", "--Grader.run_every_cell=True")
        return twin.marks()


@pytest.mark.parametrize("seed", SEEDS)
def test_planned_and_remembered_marks_are_those_of_a_whole_run(tmp_path, seed):
    term, demos_run = Term(tmp_path, random.Random(seed)), []
    for number in range(STUDENTS):
        term.submit(f"student-{number}")
    for _ in range(3):
        term.room.nbgrader("autograde")
        marks = term.room.marks()
        assert marks == term.whole_marks()
        demos_run += [len(term.room.result(student)["demonstrations"]) for student in marks]
        term.edit()
    assert 0 < sum(demos_run) < 2 * EXERCISES * len(demos_run)
    assert len({score for cells in marks.values() for score in cells.values()}) > 5
