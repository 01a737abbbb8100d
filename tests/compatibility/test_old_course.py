"""A course that commit 17138a8 graded, and TAs then marked, keeps its marks in today's grader.

17138a8/write_fixtures.py says who handed in what, and wrote the CSV files that are expected here.
"""

import csv
import html
import json
import re
import shutil
from types import SimpleNamespace

import msgspec
import pytest

from course_utils.model.migrations import migrated
from course_utils.model.results import RESULT_FORMAT, Result

pytestmark = pytest.mark.slow

ASSIGNMENTS = ("plain", "checked")
COMMENTS = {
    ("plain", "rightstudent-11"): "Clear and complete.",
    ("plain", "wrongstudent-12"): "Half of the argument is there.",
    ("plain", "raisedstudent-13"): "A stray name.",
    ("plain", "latestudent-16"): "Good, though it came late.",
    ("checked", "student-right"): "Clear and complete.",
    ("checked", "student-wrong"): "Half of the argument is there.",
    ("checked", "student-raised"): "A stray name.",
    ("checked", "student-late"): "Good, though it came late.",
}
STAGES = {"as it was left": None, "regraded": [], "regraded with --force": ["--force"]}


def read_grades(path):
    with open(path, newline="", encoding="utf-8") as file:
        return {(row["assignment"], row["student_id"]): row for row in csv.DictReader(file)}


def entered_by_hand(room):
    """All that TAs and the instructor put into the gradebook."""
    entries = {}
    with room.gradebook() as gradebook:
        for name in ASSIGNMENTS:
            for submission in gradebook.assignment_submissions(name):
                (notebook,) = submission.notebooks
                entries[name, submission.student_id] = {
                    "deadline": submission.duedate,  # with any extension
                    "flagged": notebook.flagged,
                    "marks": {g.name: (g.manual_score, g.extra_credit) for g in notebook.grades},
                    "comments": {c.name: c.manual_comment for c in notebook.comments},
                }
    return entries


def outputs_of(room):
    """What every command that reports marks writes now."""
    shutil.rmtree(room.root / "feedback")
    room.run("nbgrader", "export")
    room.run("nbgrader", "generate_feedback", "*")
    seen = SimpleNamespace(feedback={}, reports={}, sheets={}, results={})
    seen.grades = read_grades(room.root / "grades.csv")
    for page in room.root.glob("feedback/*/*/*.html"):
        seen.feedback[page.stem, page.parts[-3]] = page.read_text()
    for path in room.root.glob("autograded/*/*/*.result.json"):
        seen.results[path.parts[-2], path.parts[-3]] = json.loads(path.read_text())
    for name in ASSIGNMENTS:
        room.run("course", "report", name)
        seen.reports[name] = (room.root / f"reports/{name}.html").read_text()
        room.run("course", "export", name, f"lms/{name}.csv", "--out", "filled.csv")
        seen.sheets[name] = (room.root / "filled.csv").read_text()
        (room.root / "filled.csv").unlink()
    seen.by_hand = entered_by_hand(room)
    return seen


@pytest.fixture(scope="module")
def room(unpack):
    """The course after all the stages, with what was seen at each."""
    room = unpack("graded_course.tar.xz", "*")
    room.old_grades = read_grades(room.fixtures / "exported.csv")
    room.handed_in = {
        key: row for key, row in room.old_grades.items() if row["status"] != "no submission"
    }
    assert len(room.handed_in) == 16
    # 17138a8 took Canvas's LATE for one second, which any extension then forgave. The upgrade
    # step is to write down when this work really came.
    room.run("nbgrader", "export")
    room.before_upgrade_step = read_grades(room.root / "grades.csv")["plain", "extendedstudent-17"]
    room.write("submitted/extendedstudent-17/plain/timestamp.txt", "2030-03-02 08:00:00 UTC")
    room.old_grades["plain", "extendedstudent-17"]["timestamp"] = "2030-03-02 08:00:00"
    room.seen = {}
    for stage, options in STAGES.items():
        if options is not None:
            room.nbgrader("autograde", *options, code=1)  # the corrupt files stay not graded
        room.seen[stage] = outputs_of(room)
    return room


@pytest.fixture(params=STAGES)
def seen(request, room):
    return room.seen[request.param]


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def number(field):
    return f"{float(field):g}"


def test_an_extension_does_not_forgive_lateness_of_unknown_length(room):
    assert room.before_upgrade_step["score"] == ""
    assert "late, but not by how much" in room.before_upgrade_step["problem"]


def test_the_export_has_the_same_rows(room, seen):
    assert seen.grades.keys() == room.old_grades.keys()
    for key, old in room.old_grades.items():
        # 17138a8 left out of points_wrong what a TA took off the essay, which is worth 3.
        essay = seen.by_hand[key]["marks"]["why"][0] if key in seen.by_hand else None
        if essay is not None:
            old = old | {"points_wrong": str(float(old["points_wrong"]) + 3 - essay)}
        assert {column: seen.grades[key][column] for column in old} == old


@pytest.mark.parametrize("name", ASSIGNMENTS)
def test_the_lms_sheet_is_filled_alike(room, seen, name):
    assert seen.sheets[name] == (room.fixtures / f"{name}_filled.csv").read_text()


def test_feedback_gives_the_same_scores_and_penalties(room, seen):
    assert seen.feedback.keys() == room.handed_in.keys()
    for key, old in room.handed_in.items():
        page = seen.feedback[key]
        score = text_of(re.search('id="score">(.*?)</p>', page, re.S)[1])
        if old["status"] == "not graded":
            assert score == "Not graded" and "cut short" in text_of(page), key
            continue
        assert score.startswith(f"{number(old['score'])} / 10"), key
        penalty = re.search(r"penalty of ([\d.]+)", text_of(page))
        assert float(penalty[1] if penalty else 0) == float(old["late_submission_penalty"]), key


def test_feedback_gives_the_same_comments_and_reasons(seen):
    for key, comment in COMMENTS.items():
        assert comment in text_of(seen.feedback[key]), key
    for key in (("plain", "raisedstudent-13"), ("checked", "student-raised")):
        assert "name 'missing' is not defined" in text_of(seen.feedback[key]), key
    assert "the signs do not" in text_of(seen.feedback["checked", "student-wrong"])


def test_the_report_gives_the_same_scores_and_penalties(room, seen):
    for (name, student), old in room.handed_in.items():
        table = seen.reports[name].partition('id="students"')[2].partition("</table>")[0]
        (row,) = [row for row in table.split("</tr>") if f">{student}<" in row]
        assert old["status"] in text_of(row).lower(), student
        if old["status"] != "not graded":
            penalty, score = map(float, re.findall('data-value="(.*?)"', row)[-2:])
            assert (penalty, score) == (float(old["late_submission_penalty"]), float(old["score"]))


def test_nothing_that_was_entered_by_hand_changes(unpack, seen):
    untouched = entered_by_hand(unpack("graded_course.tar.xz", "*"))
    assert untouched["plain", "extendedstudent-17"]["flagged"]
    assert untouched["plain", "rightstudent-11"]["marks"]["root-test"] == (None, 0.25)
    assert seen.by_hand == untouched


def test_old_results_gain_the_fields_that_a_regrade_writes(room):
    def fields(stored):
        result = msgspec.convert(migrated(stored), Result)
        assert result.format == RESULT_FORMAT
        failed = [o for mark in result.marks for o in mark.outcomes if o.verdict != "passed"]
        return result.causes, {(outcome.subject, outcome.exception) for outcome in failed}

    stored = room.seen["as it was left"].results
    assert {result["format"] for result in stored.values()} == {1}  # reading wrote nothing
    old = {key: fields(result) for key, result in stored.items()}
    assert old["plain", "corruptstudent-15"] == (["not_json"], set())
    raised = {("check", "NameError"), ("cell", "ZeroDivisionError")}
    assert old["checked", "student-raised"] == ([], raised)
    regraded = room.seen["regraded with --force"].results
    assert {result["format"] for result in regraded.values()} == {RESULT_FORMAT}
    assert old == {key: fields(result) for key, result in regraded.items()}
