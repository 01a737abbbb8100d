"""`nbgrader db`: deadlines and rosters are stored as they were meant, or not at all."""

import csv
import io
import logging
from datetime import datetime

import pytest
from courses import Classroom, ordinary
from hypothesis import given, settings
from hypothesis import strategies as st

from course_utils.lms.rosters import read_assignments, read_students
from course_utils.model.errors import GradingError

LOG = logging.getLogger(__name__)


@pytest.fixture
def room(tmp_path):
    return Classroom(tmp_path, ordinary())


def db(room, *args, **options):
    return room.run("nbgrader", "db", *args, **options)


def deadlines(room):
    with room.gradebook() as gradebook:
        return {assignment.name: assignment.duedate for assignment in gradebook.assignments}


def test_a_deadline_is_exact_and_stays_until_it_is_removed(room):
    add = (room, "assignment", "add", "hw")
    assert "2030-03-02 04:59:00 UTC" in db(*add, "--duedate=2030-03-01 23:59:00 -0500")
    assert "5 February or 2 May" in db(*add, "--duedate=05/02/2030 12:00 UTC", code=1)
    assert "no time zone" in db(
        *add, "--duedate=2030-03-01 12:00", "--Exchange.timezone=Asia/Tokyo", code=1
    )
    db(*add)
    assert deadlines(room) == {"hw": datetime(2030, 3, 2, 4, 59)}
    db(*add, "--duedate=none")
    assert deadlines(room) == {"hw": None}


def test_a_list_of_assignments_is_imported_whole_or_not_at_all(room):
    rows = "\ufeffName;Due Date\r\nhw;2030-07-01 12:00 CEST\r\nlab;{}\r\n"
    room.write("list.csv", rows.format("2030-07-08"))
    assert "line 3" in db(room, "assignment", "import", "list.csv", code=1)
    assert not (room.root / "gradebook.db").exists()
    room.write("list.csv", rows.format(""))
    db(room, "assignment", "import", "list.csv")
    assert deadlines(room) == {"hw": datetime(2030, 7, 1, 10), "lab": None}


def test_a_roster_keeps_what_a_later_command_does_not_mention(room):
    room.write(
        "roster.csv",
        "Class list\n\nID\tFirst Name\tE-mail\tRoom\n007\u200b\xa0\tZoë\tz@x.test\t4\n",
    )
    assert "'Room' is not read" in db(room, "student", "import", "roster.csv")
    db(room, "student", "add", "007", "--lms-user-id=11")
    assert "007 (None, Zoë) -- z@x.test, 11" in db(room, "student", "list")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,email\nA,a@x.test", "no column is titled id"),
        ("id,emial\na,a@x.test", "Is it email"),
        ("id,email,email\na,a@x.test,b@x.test", "several columns"),
        ("id,last_name\na,One, Jr", "line 2: the row has more cells"),
        ('id,last_name\na,"One\nb,Two', "quotation mark"),
        ("id,last_name\n,One", "has no id"),
        ("id,last_name\na,One\na,Two", "line 3: 'a' is listed again"),
        ("id,lms_user_id\na,1.23457E+11", "rewritten the lms_user_id"),
        ("id,first_name,last_name,email\na,One,a@x.test,yes", "not an e-mail"),
        ("id,last_name\na,One\nExported on Monday", "remark"),
        ("```\nid,last_name\na,One\n```", "remark"),
        ("Student,ID,SIS Login ID\nA,11,a", "Canvas gradebook"),
        ("id,last_name\na,Zoë".encode("cp1252"), "not in UTF-8"),
        ("id,last_name\n", "no row"),
    ],
)
def test_an_unclear_roster_is_refused(tmp_path, text, cause):
    (tmp_path / "r.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    with pytest.raises(GradingError, match=cause):
        read_students(tmp_path / "r.csv", LOG)


def test_a_zone_in_a_column_of_its_own_is_not_passed_over(tmp_path):
    (tmp_path / "a.csv").write_text("name,duedate,Time zone\nhw,2030-03-01 12:00,Asia/Tokyo")
    with pytest.raises(GradingError, match="'Time zone' would not be read"):
        read_assignments(tmp_path / "a.csv", LOG, "UTC")


_names = st.text("aé ,;'\"-李", min_size=1).map(lambda text: f"A{text}z")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.dictionaries(st.text("ab01._", min_size=1).map("s".__add__), _names, min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_csv_dialect_gives_the_roster_back(tmp_path_factory, people, separator, quoting, end):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([("id", "last_name"), *people.items()])
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(text.getvalue().encode("utf-8-sig"))
    assert read_students(path, LOG) == {key: {"last_name": name} for key, name in people.items()}
