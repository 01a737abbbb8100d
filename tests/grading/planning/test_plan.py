"""Which demonstrations a test needs, told from the code. `---` separates the cells."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from course_utils.checks.running.kernel import Code
from course_utils.classroom.internals import open_course
from course_utils.classroom.source.load import load_assignment
from course_utils.grading.planning.contents import CheckCode, Contents
from course_utils.grading.planning.plan import Observed, Plan
from course_utils.grading.planning.steps import Step, solution_pieces, steps_of
from course_utils.model.assignment import Assignment, Cell

SETUP = """
import math, os, time, functools
import numpy as np, torch, matplotlib.pyplot as plt
data, table = np.arange(9.0), {"k": [1]}
N = 2 * np.sqrt(2 * np.pi)
"""
# The answer above the demonstration --- the demonstration --- the test
NEEDED = """
pass --- helper = 3 --- assert helper
def f(): return scale --- scale = 3 --- assert f()
def f(): return g() --- def g(): return 1 --- assert f()
def f(): return stats.norm --- from scipy import stats --- assert f()
def f(): return 1 --- def f(): return 2 --- assert f()
pass --- data[0] = 5 --- assert data.sum()
pass --- data += 1 --- assert data.sum()
pass --- data.sort() --- assert data[0]
pass --- np.random.shuffle(data) --- assert data[0]
pass --- print(np.add(data, 1, out=data)) --- assert data[0]
pass --- view = data[:3]; view[0] = 7 --- assert data[0]
mine = data --- data[0] = 5 --- assert mine[0]
mine = table["k"] --- mine.append(2) --- assert table
box = []; box.append(data) --- box[0][0] = 5 --- assert data[0]
def f(x): x -= 1 --- f(data) --- assert data[0]
def f(): data[0] = 1 --- plt.plot(f()) --- assert data[0]
def f():\\n global N\\n N = 1 --- print(f()) --- assert N
def f(seen=[]): seen.append(1); return seen --- f() --- assert f()
def f(): f.calls += 1 --- f() --- assert f.calls
class A:\\n count = 0 --- A() --- assert A.count
class A: pass --- A.size = 2 --- assert A().size
@functools.cache\\ndef f(): return [] --- f().append(1) --- assert f()
f = lambda: table.pop("k") --- print(f()) --- assert table
rng = np.random.default_rng(0) --- plt.plot(rng.random(3)) --- assert rng.random()
steps = iter([1, 2]) --- for step in steps: print(step) --- assert list(steps)
x = [data]; box = [x] --- data[0] = 1 --- x = 1; assert box
def f(): return table --- f()["k"] = 2 --- assert table
x = 1; f = lambda: x --- x = 2 --- assert f()
pass --- del data --- assert data
pass --- for i in range(3): pass --- assert i
pass --- if N: x = 1 --- if not N: x = 2\\nassert x
pass --- [last := n for n in range(3)] --- assert last
pass --- def h(): data[0] = 1\\nprint(np.vectorize(h)()) --- assert data[0]
pass --- x = 1 --- assert globals()["x"]
def f(): return eval("x") --- x = 1 --- assert f()
pass --- 5 --- assert _ == 5
pass --- globals()["x"] = 1 --- assert x
pass --- from math import * --- assert floor(1)
pass --- np.save("a.npy", data) --- assert True
pass --- open("a", "w").write("1") --- assert True
pass --- !touch a --- assert True
pass --- %cd sub --- assert True
pass --- os.environ["A"] = "1" --- assert True
pass --- torch.set_default_dtype(torch.float64) --- assert True
pass --- math.tau = 6 --- assert True
pass --- import helper --- assert True
lazy import helper --- print(helper) --- assert True
def f(): return t"{scale}" --- scale = 3 --- assert f()
def f(): return [*row for row in rows] --- rows = [[1]] --- assert f()
def f[T](x: T): return Pair --- type Pair = tuple --- assert f(1)
def f(): np.seterr(all="raise") --- f() --- assert True
def f():\\n import numpy as n\\n n.seterr(all="raise") --- f() --- assert True
pass --- plt.rcParams["font.size"] = 9 --- assert True
pass --- settings = plt.rcParams; settings["font.size"] = 9 --- assert True
pass --- plt.style.use("ggplot") --- assert True
a = V(1) --- print(a + a) --- assert a.x
a = V(1) --- print(a.area, a) --- assert a.x
counts = defaultdict(int) --- plt.plot(counts["z"]) --- assert len(counts)
primes = filter(None, [2]) --- print(2 in primes) --- assert list(primes)
w = torch.ones(1) --- loss = w * 3; loss.backward() --- assert w.grad
mine = [table] + [] --- mine[0]["k"] = 1 --- assert table
def keep(a, b): a.append(b)\\nbox = []\\nkeep(box, data) --- box[0][0] = 1 --- assert data[0]
class A:\\n def f(self): type(self).seen = 1 --- A().f() --- assert A().seen
import pandas\\ndef f(t): return t.query("a > @cut") --- cut = 2 --- assert f(1)
from helper import oracle, used --- oracle(1) --- assert used()
def f(ax): ax.xlabel = "t" --- f(plt) --- assert True
plt.ioff() --- plt.plot([1]) --- assert plt.gca()
%matplotlib agg --- plt.plot([1]) --- assert plt.gca()
%time mine = same(data) --- data[0] = 1 --- assert mine[0]
import jax\\nr = 1\\n@jax.jit\\ndef f(): return r --- f() --- r = 2; assert f()
class A:\\n def __new__(c): c.one = 1 --- A() --- assert A()
from helper import * --- oracle(1) --- assert used()
%run helper.py --- oracle(1) --- assert used()
try: import a as m\\nexcept: import b as m --- m.f() --- assert True
import shelve\\ndef f(): return shelve.open("s") --- f() --- assert True
"""
NOT_NEEDED = """
def f(x): return x / N --- time.sleep(9); print(f(3)) --- assert f(1)
pass --- fig, ax = plt.subplots(); ax.plot([N]); ax.set_title("a") --- assert data[0] < N
def f(x): return tree.query(x) --- x = 1 --- assert f(2)
%matplotlib inline --- plt.plot([1]) --- assert plt.gca()
def f(x): x -= 1; return x --- own = np.ones(3); f(own) --- assert f(data)
def f(x): return np.full(int(N), x) --- x = f(1) --- assert f(2)
pass --- import numpy as np; x = np.ones(2) --- assert np.pi
pass --- x = [1]; np.random.default_rng(2).shuffle(x) --- assert np.pi
a = [1]; x = [a] --- a.append(1) --- x = [2]; x.append(1); assert x
device = torch.device("cpu" if N else "cuda") --- x = torch.ones(1).to(device) --- assert device
class A: pass\\nx = A().to(data) --- y = A() --- assert data[0]
x = [1]; box = [x] --- x = [2]; x.append(1) --- assert box
pass --- x = 1 --- x = 2; assert x
pass --- for i in range(3): pass --- for i in range(2): assert i
pass --- n = 3 --- assert [n for n in range(2)]
class A:\\n def f(self, x): self.x = x --- x = A(); x.f(1) --- assert A().f(2)
pass --- %%time\\nx = [N] * 2 --- assert data[0]
def f(k): np.fill_diagonal(k, 0) --- f(np.ones((2, 2))) --- assert f(data)
"""


def steps_from(*sources):
    """The set-up, then an answer, a demonstration and a test."""
    steps = []
    roles = ["locked", "answer", "locked", "test"]
    for position, (role, source) in enumerate(zip(roles, [SETUP, *sources], strict=True)):
        source = source.replace("\\n", "\n")
        tags = {"tags": ["demo"] * (position == 2)}
        cell = Cell(f"{position}", "code", role, "", "", None, "", source, "", tags, {}, 1, None)
        author = {"locked": "instructor", "answer": "student", "test": "test"}[role]
        steps.append(Step(position, cell, Code(source, author), 1))
    return steps


def needs_the_demo(case, drew=()):
    steps = steps_from(*case.split(" --- "))
    plan = Plan(steps, lambda step: step.code.source, lambda step: Observed(frozenset(drew)))
    return steps[2] in plan.needed_by([steps[3]])


@pytest.mark.parametrize("case", NEEDED.strip().splitlines())
def test_a_demonstration_that_could_matter_runs(case):
    assert needs_the_demo(case)


@pytest.mark.parametrize("case", NOT_NEEDED.strip().splitlines())
def test_one_that_cannot_is_left_out(case):
    assert not needs_the_demo(case)


@pytest.mark.parametrize(
    ("test", "needed"),
    [
        ("assert torch.rand(1)", True),
        ("torch.manual_seed(0); assert torch.rand(1)", False),
        ("torch.manual_seed(seed() + 1); assert torch.rand(1)", False),
        ("torch.manual_seed(torch.randint(9, ())); assert torch.rand(1)", True),
        ("torch.manual_seed('zero'); assert torch.rand(1)", True),
        ("np.random.seed(0); assert torch.rand(1)", True),
        ("def f(x=torch.rand(1)): pass\ntorch.manual_seed(0)", True),
        ("x = torch.rand(1); torch.manual_seed(0)", True),
    ],
)
def test_a_draw_depends_on_the_cells_since_the_last_seeding(test, needed):
    assert needs_the_demo(f"pass --- print(1) --- {test}", drew=["torch"]) == needed


def test_an_ordinary_test_runs_for_all_that_follow_it():
    steps = steps_from("pass", "pass", "assert True")
    below = replace(steps[3], position=4)
    plan = Plan([*steps, below], lambda step: step.code.source, lambda step: Observed())
    assert plan.needed_by([below]) == [steps[0], steps[1], steps[3], below]


CHECKS = """
from .oracles import slope as gradient
TOLERANCE = 0
TOLERANCE = 1
def near(a): return a < TOLERANCE
def test_a(student): assert near(student.a)
def test_b(student, grid): assert gradient(student.b)
@pytest.fixture
def grid(): return 10
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("student.a", "student.a + 1", "a"),
        ("TOLERANCE = 1", "TOLERANCE = 2", "a"),
        ("TOLERANCE = 0\nTOLERANCE = 1", "TOLERANCE = 1\nTOLERANCE = 0", "a"),
        ("return 10", "return 11", "b"),
        ("x * 2", "x * 3", "b"),
        ("def near", "# A remark\ndef near", ""),
        ("def near", "np.seterr(all='raise')\ndef near", "ab"),
        ("@pytest.fixture", "@pytest.fixture(autouse=True)", "ab"),
        ("1,2", "1,3", "ab"),
    ],
)
def test_an_edit_changes_only_the_checks_that_it_can_reach(old, new, changed):
    files = {"hidden.py": CHECKS, "oracles.py": "def slope(x): return x * 2", "data.csv": "1,2"}

    def digests(edit):
        staff = {f"staff/{name}": edit(text).encode() for name, text in files.items()}
        code = CheckCode(Assignment("hw", {}, {}, staff, []))
        return {name: code.of((f"test_{name}", True)).digest for name in "ab"}

    before, after = digests(str), digests(lambda text: re.sub(re.escape(old), new, text))
    assert "".join(name for name in "ab" if before[name] != after[name]) == changed


def depend_on_the_notebook_file(steps, assignment):
    checks = CheckCode(assignment)
    one, other = (Contents("", assignment.files | {"a.ipynb": b}, checks) for b in (b"1", b"2"))
    return [step.label for step in steps if one(step) != other(step)]


@pytest.mark.parametrize(
    ("code", "reads"),
    [
        ("open('hw.ipynb')", True),
        ("import nbformat as n", True),
        ("!wc hw.ipynb", True),
        ("x = 1  # see hw.ipynb", False),
        ("def f():\n 'As in the README.'", False),
    ],
)
def test_only_code_that_names_the_notebook_depends_on_its_prose(code, reads):
    steps = steps_from(code, "pass", "pass")
    assert bool(depend_on_the_notebook_file(steps, Assignment("hw", {}, {}, {}, []))) == reads


def test_no_cell_of_our_assignments_depends_on_their_prose():
    course = open_course(Path(__file__).parents[3])
    for name in course.assignments():
        assignment = load_assignment(course, name)
        master = assignment.notebooks[name]
        steps = steps_of(solution_pieces(master), master)
        assert steps and depend_on_the_notebook_file(steps, assignment) == []
