"""Archive -> autograde -> filled sheet, and sheets as people save them."""

import csv
import io
import re
import shutil
import zipfile

import pytest
from courses import Classroom, ordinary
from hypothesis import given, settings
from hypothesis import strategies as st
from lms_files import PENALTY, course, set_due, take, zipped

from course_utils.lms.lateness import parse_time
from course_utils.lms.sheets import to_number
from course_utils.lms.table import Table

# Each {} is a cell that is empty before, and holds the grade after.
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),HW (42),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,25.00,(read only)
"Öne, Student",11,007,s1,A,4.50,{},90.00
"Same, Student",12,,s2,A,,{},
"Same, Student",13,,s3,A,,{},
"Late, Student",14,,s4,A,,{},
"Excused, Student",15,,s5,A,,EX,
"Essay, Student",16,,s6,A,,,
"Broken, Student",17,,s7,A,,,
"=Absent, Student",18,,s8,A,,,
"Hub, Student",19,,hub,A,,{},
"""
# What is uploaded has no column but ours that Canvas could write to.
UPLOAD = re.sub(r"(?m),[^,\n]*(,[^,\n]*),[^,\n]*$", r"\1", CANVAS)
CANVAS_GRADES = ["22.50", "12.50", "17.50", "0.00", "22.50"]
MOODLE = """\ufeff\
ID,"Vollständiger Name",ID-Nummer,Status,Bewertung,Bestwertung,"Bewertung kann geändert werden",\
"Zuletzt geändert (Abgabe)","Zuletzt geändert (Bewertung)","Feedback als Kommentar"
Teilnehmer/in71,"Student Á. One",1,Abgegeben,{},"100,00",Ja,"Freitag, 1. März 2030, 12:59",-,"a
b"
Teilnehmer/in72,"Student Same",2,Abgegeben,{},"100,00",Ja,"Freitag, 1. März 2030, 09:00",-,
Teilnehmer/in73,"Student Same",3,Abgegeben,{},"100,00",Ja,"Freitag, 1. März 2030, 09:00",-,
Teilnehmer/in74,"Student Late",4,Abgegeben,{},"100,00",Ja,"Freitag, 1. März 2030, 13:01",-,
Teilnehmer/in75,"Student Locked",5,Abgegeben,,"100,00",Nein,"Freitag, 1. März 2030, 09:00",-,
Teilnehmer/in76,"Student Absent",6,"Keine Abgabe",,"100,00",Ja,-,-,
"""
MOODLE_GRADES = ['"90,00"', '"50,00"', '"70,00"', '"0,00"']


def blank(sheet):
    return sheet.replace("{}", "")


def fill(room, sheet, *options, code=0):
    """The filled sheet, if one was written, and the report."""
    out = room.root / "filled.csv"
    out.unlink(missing_ok=True)
    room.write("sheet.csv", sheet)
    report = course(room, "export", "hw", "sheet.csv", "--out", out, *options, code=code)
    return out.read_bytes() if out.exists() else None, report


def copy_of(room, folder, config=PENALTY):
    shutil.copytree(room.root, folder, dirs_exist_ok=True)
    return Classroom(folder, ordinary(), config=config)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    room = Classroom(tmp_path_factory.mktemp("released"), ordinary(), config=PENALTY).release()
    set_due(room)
    return room


def mark_essays(room, but=()):
    for student in room.marks().keys() - set(but):
        room.mark_by_hand(student, "why", 2)


def canvas_archive(room):
    right = room.solved()
    return {
        "önestudent_11_901_hw.ipynb": room.blank(),
        "önestudent_11_950_hw-1.ipynb": right,
        "samestudent_12_902_hw.ipynb": room.solved(root="root = abs"),
        "samestudent_13_903_hw.zip": zipped({"hw/hw.ipynb": room.solved(square="square = abs")}),
        "latestudent_LATE_14_904_hw.ipynb": right,
        "excusedstudent_15_905_hw.ipynb": right,
        "essaystudent_16_906_hw.ipynb": right,
        "brokenstudent_17_907_hw.ipynb": "{",
        "droppedstudent_99_908_hw.ipynb": right,
    }


@pytest.fixture(scope="module")
def canvas(released, tmp_path_factory):
    room = copy_of(released, tmp_path_factory.mktemp("canvas"))
    room.write("archive.zip", zipped(canvas_archive(room)))
    assert "8 new" in room.run("course", "import", "hw", "archive.zip")
    room.submit("hub", room.solved())
    assert "Not graded: brokenstudent-17." in room.nbgrader("autograde", code=1)
    mark_essays(room, but=["essaystudent-16", "brokenstudent-17"])
    return room


@pytest.fixture(scope="module")
def moodle(released, tmp_path_factory):
    room = copy_of(released, tmp_path_factory.mktemp("moodle"))
    work = {
        "Student Á. One_71": room.solved(),
        "Student Same_72": room.solved(root="root = abs"),
        "Student Same_73": room.solved(square="square = abs"),
        "Student Late_74": room.solved(),
        "Student Locked_75": room.solved(),
    }
    room.write("worksheet.csv", blank(MOODLE))
    files = {f"{who}_assignsubmission_file/hw.ipynb": nb for who, nb in work.items()}
    options = "--worksheet", "worksheet.csv", "--timezone", "Europe/Berlin"
    take(room, dict.fromkeys(files, room.blank()), *options, day=4)
    assert "student-late: by 0:01:00" in take(room, files, *options)
    room.nbgrader("autograde")
    mark_essays(room)
    return room


def test_canvas_round_trip(canvas):
    canvas.write("sheet.csv", blank(CANVAS))
    report = canvas.run(
        "course", "export", "hw", "sheet.csv", "--out", "out.csv", "--feedback", "f.zip"
    )
    assert (canvas.root / "out.csv").read_text() == UPLOAD.format(*CANVAS_GRADES)
    assert UPLOAD.startswith("Student,ID,SIS User ID,SIS Login ID,Section,HW (42)\n")
    for said in (
        "to mark:\n  Essay, Student (16): why",
        "not graded:\n  Broken, Student (17): hw.ipynb: it is cut short",
        "no submission:\n  =Absent, Student (18)",
        "unmatched in the sheet:\n  droppedstudent-99",
        "Excused, Student (15): EX",
        "hub: the work was not imported",
    ):
        assert said in report
    with zipfile.ZipFile(canvas.root / "f.zip") as archive:
        # Canvas takes the first two numbers for the user and the attachment.
        pages = {
            tuple(filter(str.isdigit, n.split("_"))): archive.read(n) for n in archive.namelist()
        }
    assert pages.keys() == {("11", "950"), ("12", "902"), ("13", "903"), ("14", "904")}
    assert pages["12", "902"] == (canvas.root / "feedback/samestudent-12/hw/hw.html").read_bytes()


def test_moodle_round_trip_in_german(moodle):
    filled, report = fill(moodle, blank(MOODLE), "--feedback", "f.zip")
    assert filled.decode() == MOODLE.format(*MOODLE_GRADES)
    assert "filled.csv first, and then f.zip. In the other order, Moodle skips" in report
    assert "locked:\n  Student Locked (75)" in report
    with zipfile.ZipFile(moodle.root / "f.zip") as archive:
        found = [name.split("_")[1:4] for name in archive.namelist()]
    assert found == [[str(number), "assignsubmission", "file"] for number in range(71, 75)]


def test_blackboard_archive_is_graded_with_its_times(released, tmp_path):
    room = copy_of(released, tmp_path)
    attempt = "HW_1_s_{}_attempt_2030-03-01-{}-00".format
    files = {
        attempt("one", "05-00") + "_hw.ipynb": room.blank(),
        attempt("one", "06-59") + "_Übung.ipynb": room.solved(),
        attempt("one", "06-59") + ".txt": "Name: Student Á. One (s_one)\r\nAssignment: HW_1",
        attempt("one", "09-00") + ".txt": "Name: Student Á. One (s_one)\r\nComments: thanks",
        attempt("two", "07-01") + "_hw.ipynb": room.solved(),
    }
    assert "05-00-00_hw.ipynb: the attempt" in take(room, files, "--timezone", "America/Toronto")
    room.nbgrader("autograde")
    assert room.totals() == {"s_one": 7, "s_two": 7}
    with room.gradebook() as gradebook:
        late = {s.student_id: s.total_seconds_late for s in gradebook.assignment_submissions("hw")}
    assert late == {"s_one": 0, "s_two": 60}


def test_a_late_mark_that_canvas_lifts_is_forgiven(canvas, tmp_path):
    room = copy_of(canvas, tmp_path)
    set_due(room, "2030-03-02 12:00:00 UTC")
    assert "Late, Student (14): Canvas says that it is late" in fill(room, blank(CANVAS))[1]
    take(room, {"latestudent_14_904_hw.ipynb": room.solved()}, day=6)
    filled, report = fill(room, CANVAS.format(*CANVAS_GRADES))
    assert filled.decode() == UPLOAD.format("22.50", "12.50", "17.50", "22.50", "22.50")
    assert "Changed:\n  Late, Student (14): 0.00 -> 22.50\n" in report


def test_canvas_lateness_by_the_hour_has_no_score_until_the_time_is_known(canvas, tmp_path):
    room = copy_of(canvas, tmp_path, "\nc.LatePolicy.percent_per_hour = 10\n")
    filled, report = fill(room, blank(CANVAS))
    assert b'"Late, Student",14,,s4,A,\n' in filled and "but not by how much" in report
    room.submit("latestudent-14", "2030-03-01 14:30 +0100", "timestamp.txt")
    # The time outlives another import, here with a deadline that makes it three hours late.
    set_due(room, "2030-03-01 11:00:00 UTC")
    take(room, {"latestudent_LATE_14_904_hw.ipynb": room.solved()}, day=6)
    room.nbgrader("autograde", "--student", "latestudent-14")
    assert b'"Late, Student",14,,s4,A,15.75\n' in fill(room, blank(CANVAS))[0]


def test_no_sheet_carries_a_score_that_is_not_final(canvas, tmp_path):
    room = copy_of(canvas, tmp_path)
    room.mark_by_hand("onestudent-11", "why", 30)
    room.submit("samestudent-12", room.blank())
    shutil.rmtree(room.root / "submitted/hub")
    room.run("course", "excuse", "hw", "samestudent-13")
    filled, report = fill(room, CANVAS.format(*CANVAS_GRADES))
    assert re.findall(r",(\d+),.*,([\d.]+)\n", filled.decode()) == [("14", "0.00")]
    assert "not final:\n  Öne, Student (11): 22.50\n" in report
    assert "excuse them in the LMS too:\n  Same, Student (13)" in report


def resaved(**dialect):
    def save(text):
        out = io.StringIO()
        csv.writer(out, **dialect).writerows(csv.reader(io.StringIO(text.lstrip("\ufeff"))))
        return out.getvalue()

    return save


SAVINGS = {
    "byte-order mark": lambda text: "\ufeff" + text.lstrip("\ufeff"),
    "semicolons, decimal commas": lambda t: (
        resaved(delimiter=";")(t).replace(".5", ",5").replace(".00", ",00")
    ),
    "tabs": resaved(delimiter="\t"),
    "all quoted": resaved(quoting=csv.QUOTE_ALL),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no last line end": str.rstrip,
    "title and empty rows": lambda t: (
        "Homework 1\nTerm,Spring,Draft\n\n,,\n" + t.lstrip("\ufeff") + ",,,\n\n"
    ),
    "whole numbers with a point": lambda text: text.replace(",11,", ",11.0,"),
    "upper case": str.upper,
    "lower case": str.lower,
    "Windows-1252": lambda text: text.lstrip("\ufeff").encode("cp1252"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_sheets_as_people_save_them(canvas, moodle, saving):
    save = SAVINGS[saving]
    for room, sheet, upload in (
        (canvas, CANVAS, UPLOAD.format(*CANVAS_GRADES)),
        (moodle, MOODLE, MOODLE.format(*MOODLE_GRADES)),
    ):
        expected = save(upload)
        expected = expected.encode() if isinstance(expected, str) else expected
        assert fill(room, save(blank(sheet)))[0] == expected


ENGLISH = """\
Identifier,Full name,Maximum Grade,Grade,Grade can be changed
Participant 71,Student A. One,10,{},Yes
Participant 72,Student Same,10,3,No
Participant 73,Quite Another,10,,Yes
"""


def test_english_worksheet_goes_by_titles_and_a_number_must_agree_with_its_name(moodle):
    filled, report = fill(moodle, blank(ENGLISH))
    assert filled.decode() == ENGLISH.format("9.00")
    assert "another name for that number:\n  Quite Another (73): Student Same" in report


def test_grades_that_are_all_alike_are_not_taken_for_the_maximum(moodle):
    sheet = "Identifiant,Nom complet,Note,Note maximale,La note peut être modifiée\n"
    sheet += "Participant 71,Student Á. One,{},20,Oui\n"
    assert fill(moodle, sheet.format("5"))[0].decode() == sheet.format("18.00")


def test_a_worksheet_needs_no_names(moodle):
    sheet = "Identifier,Status,Grade,Maximum Grade\nParticipant 71,Submitted,{},20\n"
    assert fill(moodle, blank(sheet))[0].decode() == sheet.format("18.00")


def test_extra_credit_is_capped_for_moodle(moodle, tmp_path):
    room = copy_of(moodle, tmp_path)
    room.mark_by_hand("student-a-one", "why", 3)
    with room.gradebook() as gradebook:
        gradebook.find_grade("why", "hw", "hw", "student-a-one").extra_credit = 2
        gradebook.db.commit()
    filled, report = fill(room, blank(ENGLISH))
    assert filled.decode() == ENGLISH.format("10.00") and "Capped" in report


def test_options_name_the_column_and_the_maximum(canvas):
    sheet = "Student,ID,Homework 1 (42)\nOne,11,{}\n"
    for column in ("42", "homework 1", "Homework 1 (42)"):
        filled, _ = fill(canvas, blank(sheet), "--column", column, "--out-of", "7")
        assert filled.decode() == sheet.format("6.30")
    assert "different files" in course(
        canvas, "export", "hw", "sheet.csv", "--out", "sheet.csv", code=2
    )


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        (CANVAS.replace("HW", "Homework"), "no column is called 'hw'. Choose one with --column"),
        (CANVAS.replace("Quiz", "HW"), "several columns"),
        (CANVAS.replace("25.00", "1.000"), "'1.000' is no clear maximum"),
        (CANVAS.replace("25.00", ""), "--out-of"),
        (CANVAS.replace(",11,", ",1.1E+13,"), "line 4: '1.1E+13' is not a Canvas ID"),
        (CANVAS.replace('"Öne, Student"', "Öne, Student"), "line 4: the row has more cells"),
        (MOODLE, "none of those who handed in"),
        (MOODLE.replace('"100,00"', "gut"), "on a scale"),
        (MOODLE.replace("Nein", "Hapana"), "words for yes and no"),
        ("a,b,c\n1,2,3\n", "neither a Canvas"),
        (CANVAS.encode("utf-16"), "Save it as CSV UTF-8"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_an_unclear_sheet_gets_its_cause_and_no_output(canvas, sheet, cause):
    filled, report = fill(canvas, blank(sheet) if isinstance(sheet, str) else sheet, code=1)
    assert cause in report and filled is None


def test_times_are_read_in_any_language_but_never_guessed():
    for text in (
        "Friday, 1 March 2030, 1:05 PM",
        "vendredi 1 mars 2030, 13:05",
        "2030-03-01 13:05",
    ):
        assert str(parse_time(text)) == "2030-03-01 13:05:00"
    assert [parse_time(text) for text in ("01/03/2030 13:05", "1 March 2030", "-")] == [None] * 3


QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@QUICK
@given(
    st.lists(
        st.sampled_from([b'"', b",", b";", b"\r", b"\n", b" ", b"a", b"\xff", b"\xef\xbb\xbf"])
    )
)
def test_any_bytes_come_back_unchanged(pieces):
    data = b"".join(pieces)
    assert all(Table(data, separator).encoded() == data for separator in ",;\t")


@QUICK
@given(st.lists(st.lists(st.text('a", ;\n'), min_size=2, max_size=3), min_size=1, max_size=3))
def test_cells_are_read_and_changed_as_the_csv_module_would(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    table = Table(text.getvalue().encode(), ",")
    assert [row.cells for row in table.rows[:-1]] == [[c.strip() for c in row] for row in rows]
    table.put(table.rows[0], 1, "1,5")
    rows[0][1] = "1,5"
    assert list(csv.reader(io.StringIO(table.encoded().decode(), newline=""))) == rows


@QUICK
@given(st.integers(0, 10**9), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_in_any_locale(cents, marks):
    assert to_number(f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))) == cents / 100
