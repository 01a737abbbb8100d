"""`course import` files work under the roster's ids, and never under someone else's."""

import pytest
from courses import Classroom, ordinary
from lms_files import DUE, set_due, take

pytestmark = pytest.mark.slow

WORK = ordinary()
ROSTER = """\
id,first_name,last_name,email
s1,Á.,One,ms1@x.test
s2,Bo,Same,ms2@x.test
s3,Bo,Same,ms3@x.test
"""
SHEET = "Identifier,Full name,Email address,Status,Grade,Last modified (submission)\n"


@pytest.fixture
def room(tmp_path):
    room = Classroom(tmp_path, WORK)
    room.write("roster.csv", ROSTER)
    room.run("nbgrader", "db", "student", "import", "roster.csv")
    return room


def folders(room):
    return sorted(path.parent.name for path in room.root.glob("submitted/[!.]*/hw"))


def roster(room):
    with room.gradebook() as gradebook:
        return {s.id: (s.last_name, s.email, s.lms_user_id) for s in gradebook.students}


def moodle(room, *people, options=(), code=0, time="1 March 2030 9:00 AM"):
    """Each person is a name, an e-mail and a status."""
    rows, files = SHEET, {}
    for number, (name, email, status) in enumerate(people, 71):
        rows += f"Participant {number},{name},{email},{status},,{time}\n"
        files[f"{name}_{number}_assignsubmission_file/hw.ipynb"] = WORK
    room.write("sheet.csv", rows)
    return take(room, files, "--worksheet", "sheet.csv", *options, code=code)


def test_moodle_goes_by_email_and_newcomers_keep_theirs(room):
    before = roster(room)
    people = [("Bo Same", "MS3@x.test", ""), ("Renamed", "ms1@x.test", "")]
    output = moodle(room, *people, ("Cy New", "cy@x.test", ""))
    assert folders(room) == ["cy-new", "s1", "s3"] and "New to the gradebook:\n  cy-new" in output
    assert roster(room) == before | {"cy-new": ("Cy New", "cy@x.test", None)}
    following = Classroom(room.root, WORK, name="next")
    moodle(following, ("Cy New", "other@x.test", ""), ("Cy Married", "cy@x.test", ""))
    assert roster(room).keys() - before.keys() == {"cy-new", "cy-new-71"}
    assert roster(room)["cy-new-71"][1] == "other@x.test"


def test_a_name_alone_counts_only_if_one_person_has_it(room):
    names = ["A. One_71", "Bo Same_72"]
    output = take(room, {f"{who}_assignsubmission_file/hw.ipynb": WORK for who in names}, code=1)
    assert folders(room) == ["s1"] and "by name alone:\n  s1" in output
    assert "Bo Same (72): left out, as several have this name" in output
    assert len(roster(room)) == 3


def test_a_namesake_with_another_address_is_not_taken_for_the_rosters(room):
    assert "another e-mail" in moodle(room, ("A. One", "else@x.test", ""), code=1)
    assert folders(room) == []


def test_canvas_goes_by_its_gradebook_or_by_name_and_remembers_the_number(room):
    room.write("sheet.csv", 'Student,ID,SIS Login ID\n"Same, Bo",13,s3\n"New, Cy",14,cy@x.test\n')
    files = ["oneá_11_901_hw.ipynb", "samebo_13_903_hw.ipynb", "newcy_14_904_hw.ipynb"]
    take(room, dict.fromkeys(files, WORK), "--worksheet", "sheet.csv")
    assert folders(room) == ["newcy-14", "s1", "s3"]
    assert roster(room)["s3"] == ("Same", "ms3@x.test", "13")
    assert roster(room)["newcy-14"] == ("New, Cy", "cy@x.test", "14")


def test_blackboard_goes_by_username_in_any_case_or_by_mailbox(room):
    attempt = "HW_{}_attempt_2030-03-01-10-00-00".format
    files = {attempt(user) + "_hw.ipynb": WORK for user in ("S2", "ms3", "cy")}
    take(room, files | {attempt("cy") + ".txt": "Name: Cy New (cy)\r\n"})
    assert folders(room) == ["cy", "s2", "s3"] and roster(room)["cy"][0] == "Cy New"


def test_drafts_are_listed_and_left_out_unless_asked_for(room):
    people = [
        ("A. One", "ms1@x.test", "Submitted for grading - 2 days late"),
        ("Bo Same", "ms2@x.test", "Draft (not submitted) - Assignment is overdue"),
        ("Bo Same", "ms3@x.test", "Entwurf (nicht abgegeben)"),
    ]
    assert "as drafts, which --drafts would take:\n  s2\n  s3\n" in moodle(room, *people)
    assert folders(room) == ["s1"]
    moodle(room, *people, options=["--drafts"])
    assert folders(room) == ["s1", "s2", "s3"]
    assert "s2: Moodle now has a draft" in moodle(room, *people, code=1)


def test_a_time_that_the_clocks_show_twice_is_not_guessed(room):
    set_due(room, DUE)
    zone, twice = ["--timezone", "America/Toronto"], "3 November 2030 1:30 AM"
    assert "twice" in moodle(room, ("A. One", "ms1@x.test", ""), options=zone, time=twice, code=1)
    assert folders(room) == ["s1"] and not list(room.root.rglob("timestamp.txt"))


def test_a_canvas_group_is_never_filed_under_its_number(room):
    files = [
        "first_1_900_hw.ipynb",
        "team_1_11_901_hw.ipynb",
        "team_2_12_text.html",
        "team_2_12_902_hw.ipynb",
        "numbered_40123_903_20300301_hw.ipynb",
    ]
    output = take(room, dict.fromkeys(files, WORK), code=1)
    assert folders(room) == ["first-1", "numbered-40123"]
    assert output.count("left out, as the name may be a group's") == 3
    room.write("sheet.csv", "Student,ID\nOne,11\nTwo,12\n")
    output = take(room, dict.fromkeys(files, WORK), "--worksheet", "sheet.csv")
    assert folders(room) == ["first-1", "numbered-40123", "team-1-11", "team-2-12"]
    assert "whom Canvas names:\n  team_1: team-1-11" in output
