"""The audit and the release guard, on the example that the authors' manual gives."""

import re

import pytest
from courses import ROOT, Classroom, answer, find, graded, locked, notebook, ordinary

BLOCKS = re.findall(r"```(?:python|toml)\n(.*?)```", (ROOT / "docs/authors.md").read_text(), re.S)
SOLUTION, TEST_CELL, VISIBLE, HIDDEN, _, BANK, _ = BLOCKS
SOURCE = notebook(
    locked("setup", "import numpy as np\nfrom course_utils.checks import check, check_hidden"),
    answer("softmax", SOLUTION),
    graded("softmax-values", 5, TEST_CELL),
)
FILES = {"checks.py": VISIBLE, "staff/hidden.py": HIDDEN, "staff/bank.toml": BANK}


def test_the_manuals_example_goes_from_nothing_to_graded(tmp_path):
    room = Classroom(tmp_path, SOURCE, FILES, name="softmax")
    assert "4 passed" in room.run("pytest", "source/softmax")
    assert "softmax passes: 1 wrong answers" in room.run("course", "audit", "source/softmax/")
    room.nbgrader("generate_assignment")
    assert "4 passed" in room.run("pytest")
    room.submit("one", room.solved())
    room.nbgrader("autograde")
    assert room.totals() == {"one": 5}
    assert not list(tmp_path.glob("release/**/staff"))


HOLLOW = "def test_values(student): pass\ndef test_large_inputs(student): pass"
FLAKY = HIDDEN + "    assert rng.random() < 0.5, 'Unlucky.'\n"
FAULTS = {
    "hollow": ({"staff/hidden.py": HOLLOW}, None, "no-shift: it loses no mark"),
    "all hollow": (
        {"staff/hidden.py": HOLLOW, "checks.py": "def test_sums_to_one(student): pass"},
        None,
        "the blank release: softmax-values gives it 5 points",
    ),
    "wrong solution": ({}, ("weights.sum()", "weights.max()"), "the solution: it loses marks"),
    "flaky": ({"staff/hidden.py": FLAKY}, None, "Unlucky"),
    "misspelt": ({}, ("### BEGIN SOLUTION", "### BEGIN SOLUTON"), "SOLUTON"),
    "leaked file": ({"extra.txt": HIDDEN}, None, "is a copy of staff/hidden.py"),
    "leak in feedback": (
        {
            "staff/hidden.py": HIDDEN.replace(
                "    x = rng.normal(size=n)",
                "    x = rng.normal(size=n)\n"
                "    assert np.isfinite(student.softmax(x + 1e4)).all(), open(__file__).read()",
            )
        },
        None,
        "feedback on softmax shows the hidden check",
    ),
    "stale bank": ({"staff/bank.toml": BANK.replace("x - x.max()", "y")}, None, "occurs 0 times"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_audit_fails_and_says_why(tmp_path, fault):
    files, edit, reason = FAULTS[fault]
    source = notebook(*SOURCE["cells"])
    if edit:
        find(source, "softmax")["source"] = SOLUTION.replace(*edit)
    room = Classroom(tmp_path, source, FILES | files, name="softmax")
    assert reason in room.run("course", "audit", "--seeds", 8, code=1)


def test_a_mistake_that_costs_twice_fails_the_audit(tmp_path):
    source = ordinary()
    find(source, "root-test")["source"] = "assert root(square(3)) == 3"
    assert "it costs marks outside square" in Classroom(tmp_path, source).run(
        "course", "audit", code=1
    )


def test_mutants_that_survive_are_shown_until_killed_or_recorded(tmp_path):
    source = ordinary()
    find(source, "double-test")["source"] = "assert double(1) == 2"
    room = Classroom(tmp_path, source)
    output = room.run("course", "audit", "--mutate", code=1)
    assert "-    return 2 * x\n    +    return 2 / x" in output and "6 of 7 mutants" in output
    mutant = re.search(r"double-\w{8}", output).group(0)
    room.write(
        "source/hw/staff/bank.toml", f"[[equivalent]]\nmutant = '{mutant}'\nreason = 'At 1.'"
    )
    room.run("course", "audit", "--mutate")
    room.write("source/hw/hw.ipynb", ordinary())
    assert "recorded as equivalent, but loses marks" in room.run(
        "course", "audit", "--mutate", code=1
    )


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return Classroom(tmp_path_factory.mktemp("released"), SOURCE, FILES, name="softmax").release()


@pytest.mark.parametrize(
    ("edit", "file", "reason"),
    [
        (("HIDDEN TESTS", "HIDDEN TEST"), None, "BEGIN HIDDEN TEST`"),
        (("BEGIN HIDDEN TESTS", "begin hidden tests"), None, "begin hidden tests"),
        (("### END HIDDEN TESTS", ""), None, "No end hidden tests"),
        (("test_values", "test_valeus"), None, "test_valeus"),
        (None, "def f():\n    ### BEGIN SOLUTION\n    return 1\n    ### END SOLUTION", "extra.py"),
        (
            None,
            "weights = np.exp(x - x.max())\nreturn weights / weights.sum()",
            "solution of softmax",
        ),
    ],
)
def test_a_refused_release_leaves_the_old_one(released, edit, file, reason):
    def contents():
        return {p: p.read_bytes() for p in released.root.glob("release/**/*") if p.is_file()}

    before, source = contents(), notebook(*SOURCE["cells"])
    find(source, "softmax-values")["source"] = TEST_CELL.replace(*edit or ("", ""))
    released.write("source/softmax/softmax.ipynb", source)
    released.write("source/softmax/extra.py", file or "")
    assert reason in released.nbgrader("generate_assignment", "--force", code=1)
    assert contents() == before
