"""Late policies, extensions and excusals, and the totals of a term."""

import re
import shutil

import pytest
from courses import Classroom, ordinary
from terms import DUE, configure, marked_class, read_rows, scores

from course_utils.classroom.internals import open_course
from course_utils.classroom.scores.standings import standings

pytestmark = pytest.mark.slow

ZERO = "--LateSubmissionPlugin.penalty_method=zero"


@pytest.fixture
def room(tmp_path_factory, tmp_path):
    return marked_class(tmp_path_factory, tmp_path)


def feedback(room, student):
    room.nbgrader("generate_feedback", "--student", student)
    page = (room.root / f"feedback/{student}/{room.name}/hw.html").read_text()
    return " ".join(re.sub("<[^>]*>", " ", page.partition("<body>")[2]).split())


# Beta has 8 of 10 points, and is 27 hours late.
@pytest.mark.parametrize(
    ("policy", "score"),
    [
        ({"percent_per_day": 10}, 6.4),
        ({"percent_per_day": 10, "percent_of": "points"}, 6),
        ({"percent_per_day": 45, "percent_of": "points"}, 0),
        ({"percent_per_day": 10, "grace_minutes": 180}, 7.2),
        ({"percent_per_day": 10, "grace_minutes": 179}, 6.4),
        ({"percent_per_hour": 1}, 5.84),
        ({"percent_per_hour": 5}, 0),
        ({"percent_per_hour": 5, "free_days": 1}, 6.8),
        ({"percent_per_day": 10, "free_days": 5}, 8),
        ({"percent_per_day": 10, "free_days": 5, "max_free_days": 1}, 7.2),
        ({"percent_per_day": 10, "free_days": 5, "cutoff_days": 1}, 0),
        ({"cutoff_days": 1.125}, 8),
        ({"cutoff_days": 0}, 0),
        ({"percent_per_day": 10, "assignments": {"hw": {"percent_per_hour": 1}}}, 5.84),
    ],
    ids=str,
)
def test_the_arithmetic(room, policy, score):
    course = open_course(room.root)
    course.app.config.LatePolicy.update(policy)
    assert [s.final_score for s in standings(course, "hw")] == [10, pytest.approx(score)]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("percent_per_dya = 10", "percent_per_day"),
        ("percent_per_day = c.LatePolicy.percent_per_hour = 5", "not both"),
        ("assignments = {'wh': {}}", "no assignment 'wh'"),
        ("assignments = {'hw': {'grace': 5}}", "no setting 'grace'"),
        ("assignments = {'hw': {'percent_per_day': '10%'}}", "10%"),
        ("percent_per_day = 5; c.LateSubmissionPlugin.penalty_method = 'zero'", "two late"),
    ],
)
def test_an_unclear_policy_stops_the_export(room, setting, cause):
    configure(room, f"c.LatePolicy.{setting}")
    output = room.run("nbgrader", "export", code=1)
    assert cause in output and "Traceback" not in output


def test_feedback_shows_the_arithmetic(room):
    configure(room, "c.LatePolicy.update(percent_per_hour=5, free_days=1, grace_minutes=30)")
    assert (
        "This was handed in 1 day 3 hours late: a penalty of 1.2 is taken from your 8 points. "
        "The deadline was 2020-03-01 12:00:00 UTC. You handed in at 2020-03-02 15:00:00 UTC. "
        "The grace period takes off 30 minutes. "
        "This uses 1 free late day, which leaves you 0 of 1. "
        "The lateness that counts is 2 hours 30 minutes. "
        "Each hour begun costs 5%, so 3 hours cost 15%. 15% of the 8 points that you earned is 1.2."
    ) in feedback(room, "beta")


def test_timestamp_txt_is_read_exactly_and_deleting_it_waives_lateness(room):
    configure(room, "c.LateSubmissionPlugin.penalty_method = 'zero'")
    room.submit("alpha", "\ufeff2020-03-01 12:59:00 +0100\r\n", "timestamp.txt")
    assert scores(room) == {"alpha": 10, "beta": 0}
    room.submit("alpha", "03/01/2020 11:00", "timestamp.txt")
    (room.root / "submitted/beta/hw/timestamp.txt").unlink()
    assert scores(room) == {"alpha": "not graded", "beta": 8}
    assert "alpha is not graded: timestamp.txt" in room.nbgrader("autograde", code=1)
    with room.gradebook() as gradebook:
        assert gradebook.find_submission("hw", "beta").timestamp is None
        gradebook.update_or_create_submission("hw", "beta", timestamp="2020-03-05 12:00:00 UTC")
    assert scores(room)["beta"] == 0  # a time that a person put in the gradebook counts


def test_a_penalty_from_autogrades_command_line_holds_and_reading_changes_nothing(room):
    room.nbgrader("autograde", ZERO)
    room.mark_by_hand("beta", "why", 2)
    room.run("course", "extensions")
    records = {path: path.read_bytes() for path in room.root.glob("gradebook*")}
    assert scores(room) == {"alpha": 10, "beta": 0} and "penalty of 7" in feedback(room, "beta")
    room.run("course", "report", "hw")
    room.run("course", "totals")
    assert {path: path.read_bytes() for path in room.root.glob("gradebook*")} == records
    assert "still apply" in room.nbgrader("autograde")
    with room.gradebook() as gradebook:
        assert gradebook.find_submission("hw", "beta").late_submission_penalty == 7
    room.nbgrader("autograde", "--LateSubmissionPlugin.penalty_method=none")
    assert scores(room)["beta"] == 7


def test_extensions_are_given_listed_and_revoked(room):
    configure(room, "c.LatePolicy.percent_per_day = 10")
    with room.gradebook() as gradebook:
        gradebook.grant_extension("hw", "beta", weeks=1)
    room.run("course", "extend", "hw", "beta", "--until", "2020-03-01 13:00 -0500", "--reason=flu")
    assert re.search(r"beta +2020-03-01 18:00:00 UTC .* flu", room.run("course", "extensions"))
    room.run("nbgrader", "db", "assignment", "add", "hw", "--duedate=2020-02-29 12:00 UTC")
    assert scores(room) == {"alpha": 9, "beta": 7.2}  # the time that he was promised does not move
    room.run("course", "extend", "hw", "alpha", "beta", "--days", "1")
    assert scores(room) == {"alpha": 10, "beta": 6.4}
    room.run("course", "extend", "hw", "beta", "--revoke")
    room.run("course", "excuse", "hw", "alpha")
    assert scores(room) == {"alpha": "excused", "beta": 5.6} and "Excused" in feedback(
        room, "alpha"
    )
    for arguments, code, cause in (
        (["hw", "beta", "bbo", "--days=1"], 1, "no student bbo"),
        (["hw", "beta", "--revoke"], 1, "no extension in hw for beta"),
        (["hw", "beta", "--until=2020-01-01 00:00 UTC"], 1, "is not after"),
        (["hw", "beta", "--until=05/03/2020 12:00"], 2, "5 March or 3 May"),
        (["hw", "beta", "--days=nan"], 2, "--days"),
    ):
        assert cause in room.run("course", "extend", *arguments, code=code)
    assert " beta " not in room.run("course", "extensions", "hw")


def test_totals_with_weights_a_drop_an_excusal_and_shared_free_days(room):
    for name, due in (("early", "2020-02-01 12:00 UTC"), ("last", "2190-01-01 12:00 UTC")):
        other = Classroom(room.root / "other", ordinary(), name="hw")
        shutil.move(other.root / "source/hw", room.root / "source" / name)
        room.run("nbgrader", "db", "assignment", "add", name, f"--duedate={due}")
    room.write("submitted/beta/early/hw.ipynb", room.solved(why=""))
    room.write("submitted/beta/early/timestamp.txt", "2020-02-01 13:00 UTC")
    configure(room, "c.LatePolicy.update(percent_per_day=50, free_days=2)")

    def totals(settings=""):
        configure(room, settings)
        room.run("course", "totals", "--to", "totals.csv")
        return {row.pop("student_id"): row for row in read_rows(room.root / "totals.csv")}

    room.run("nbgrader", "generate_assignment", "*")
    assert totals()["beta"]["unfinished"] == "early is not graded; last is not due yet"
    room.run("nbgrader", "autograde", "early")
    room.run("course", "excuse", "last", "beta")
    rows = totals("c.Totals.weights = {'early': 1, 'hw': 3, 'last': 4}")
    beta = {"early": "70.0", "hw": "40.0", "last": "", "total": "47.5", "late_days_used": "2"}
    assert rows["beta"].items() >= (beta | {"status": "final", "excused": "last"}).items()
    assert (rows["alpha"]["total"], rows["alpha"]["status"]) == ("75.0", "provisional")
    assert totals("c.Totals.drop_lowest = 5")["beta"]["total"] == "70.0"
    configure(room, "c.Totals.never_drop = ['hw']")
    table = re.sub(" +", " ", room.run("course", "totals"))
    assert "beta (70.0) 40.0 excused 2 40.00 final" in table
    assert "alpha (0.0) 100.0 - 0 100.00 provisional: last is not due yet" in table
    configure(room, "c.Totals.weights = {'early': 1, 'hw': 3}")
    assert "no weight for last" in room.run("course", "totals", code=1)


def test_lateness_of_unknown_length_matters_only_where_it_moves_the_score(room):
    from course_utils.model.lms_record import CANVAS, Record
    from course_utils.model.times import read_time

    stand_in = DUE.replace(":00 UTC", ":01 UTC")
    record = Record(CANVAS, "1", "beta", 1, (), marked_late=True, timestamp=read_time(stand_in))
    room.submit("beta", stand_in, "timestamp.txt")
    room.submit("beta", record.encoded(), "lms_record.txt")
    room.run("nbgrader", "export", ZERO)
    assert read_rows(room.root / "grades.csv")[1]["score"] == "0.0"
    configure(room, "c.LatePolicy.percent_per_hour = 1")
    assert scores(room)["beta"] == "not graded" and "No score yet" in feedback(room, "beta")
    room.submit("beta", "2020-03-01 22:00 UTC", "timestamp.txt")
    assert scores(room)["beta"] == 7.2
