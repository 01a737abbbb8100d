"""Hooks, and other settings that act while a class is graded, through the real commands."""

import json
import re

import pytest
from courses import Classroom, find, function, graded, notebook, ordinary

pytestmark = pytest.mark.slow

HOOKS = """
    import json, os, pathlib

    def noting(when):
        def hook(assignment, student, notebooks):
            with open("hooks.log", "a") as log:
                paths = [os.path.relpath(path) for path in notebooks]
                print(json.dumps([when, assignment, student, paths]), file=log)
            if student == "fails" and when == "before":
                raise ValueError("cannot repair")
            for path in map(pathlib.Path, notebooks if when == "before" else ()):
                path.write_text(path.read_text().replace("TYPO", ""))
        return hook

    c.BaseConverter.pre_convert_hook = noting("before")
    c.BaseConverter.post_convert_hook = noting("after")
    c.LimitOutput.max_lines = 5
    c.Autograde.exclude_overwriting = {"hw": ["pkg/mine.py"]}
"""


@pytest.fixture(scope="module")
def hooked(tmp_path_factory):
    source = ordinary()
    find(source, "setup")["source"] = "import maTYPOth\nfrom pkg import given, mine"
    files = {"pkg/given.py": "two = 2", "pkg/mine.py": "two = None"}
    room = Classroom(tmp_path_factory.mktemp("hooked"), source, files, HOOKS).release()
    double = "def double(x): return TYPOx * (given.two + mine.two - 2)\nprint('line\\n' * 50)"
    for student in ("one", "fails"):
        room.submit(student, room.solved(double=double))
        room.submit(student, "two = 2", "pkg/mine.py")
        room.submit(student, "two = 0", "pkg/given.py")
    room.output = room.nbgrader("autograde", "--Execute.timeout=120", code=1)
    room.nbgrader("autograde", "--Execute.timeout=120", "--student=one")
    room.nbgrader("generate_feedback", "--student=one")
    return room


def test_repairs_by_a_hook_count_and_a_failing_hook_stops_only_its_student(hooked):
    assert hooked.totals()["one"] == 7
    assert re.search("fails is not graded: .*pre_convert_hook.*cannot repair", hooked.output)


def test_each_hook_runs_once_with_nbgraders_arguments(hooked):
    calls = map(json.loads, (hooked.root / "hooks.log").read_text().splitlines())
    assert [call for call in calls if call[2] != "fails"] == [
        [when, "hw", student, [f"{folder}/hw/hw.ipynb"]]
        for student, folder in (
            (".", "source"),
            ("one", "submitted/one"),
            ("one", "autograded/one"),
        )
        for when in ("before", "after")
    ]


def test_output_is_cut_as_limitoutput_says(hooked):
    [output] = find(hooked.read("autograded/one/hw/hw.ipynb"), "double")["outputs"]
    assert output["text"].count("line") == 4 and "truncated" in output["text"]


def test_a_setting_for_one_run_of_autograde_withholds_no_score(hooked):
    assert float(hooked.export()["one"]["score"]) == 7


def test_stderr_that_ignorepattern_matches_costs_nothing(tmp_path):
    report = "import sys\nif double(2) != 4: print('{}', file=sys.stderr)"
    tests = [graded(word, 1, report.format(word)) for word in ("harmless", "failed")]
    config = "c.IgnorePattern.enabled = True; c.IgnorePattern.pattern = '^harm'"
    room = Classroom(tmp_path, notebook(function("double", "2 * x"), *tests), config=config)
    room.submit("one", room.release().solved(double="def double(x): return 0"))
    room.nbgrader("autograde", "--Execute.timeout=-1")
    assert room.marks() == {"one": {"harmless": 1, "failed": 0}}
    output = room.nbgrader("autograde", "--IgnorePattern.pattern=(", code=1)
    assert "IgnorePattern.pattern is no regular expression" in output
