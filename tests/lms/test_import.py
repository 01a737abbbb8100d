"""`course import`: who is who, what replaces what, and what is refused."""

import json
import stat
import struct
import unicodedata
import zipfile

import pytest
from courses import Classroom, answer, notebook, ordinary
from hypothesis import given, settings
from hypothesis import strategies as st
from lms_files import DUE, PENALTY, course, set_due, take, zipped

from course_utils.lms import importing

WORK = json.dumps(ordinary())
V1, V2, V3 = (WORK + " " * version for version in (1, 2, 3))
UUID = "0a1b2c3d-0000-4000-8000-0123456789ab"


@pytest.fixture
def room(tmp_path):
    return Classroom(tmp_path, ordinary(), files={"model.py": "", "part-1.csv": ""})


def filed(room, assignment="hw"):
    """Each student's files, without the import's record."""
    return {
        folder.parent.name: {
            path.relative_to(folder).as_posix(): path.read_text(errors="replace")
            for path in folder.rglob("*")
            if path.is_file() and path.name != "lms_record.txt"
        }
        for folder in room.root.glob(f"submitted/[!.]*/{assignment}")
    }


def snapshot(room):
    return {
        p: (p.stat().st_mtime_ns, p.read_bytes())
        for p in room.root.glob("submitted/**/*.*")
        if p.is_file()
    }


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


def declaring(size, data):
    """The zip, with its last entry claiming that size."""
    at = data.rindex(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


def moodle(who, file="hw.ipynb"):
    return f"{who}_assignsubmission_file/{file}"


@pytest.mark.parametrize(
    ("name", "student", "file"),
    [
        ("one_student_11_901_hw.ipynb", "one-student-11", "hw.ipynb"),
        ("student_late_11_901_1_2_hw.ipynb", "student-late-11", "1_2_hw.ipynb"),
        ("studentá_11_901_hw-2.ipynb", "studenta-11", "hw.ipynb"),
        (f"student_11_901_hw-1-{UUID}.ipynb", "student-11", "hw.ipynb"),
        ("anon_aB3x9_901_7_hw.ipynb", "anon-ab3x9", "7_hw.ipynb"),
        ("submissions/student_11_901_hw.ipynb", "student-11", "hw.ipynb"),
        ("Student Á. One_7_assignsubmission_file_/hw.ipynb", "student-a-one", "hw.ipynb"),
        ("Student Á. One_7_assignsubmission_file/sub/hw.ipynb", "student-a-one", "hw.ipynb"),
        ("Студент_7_assignsubmission_file_1_2_hw.ipynb", "student", "1_2_hw.ipynb"),
        ("=1+1_7_assignsubmission_file/hw.ipynb", "1-1", "hw.ipynb"),
        (".._7_assignsubmission_file/hw.ipynb", "7", "hw.ipynb"),
        ("HW_1_s.one_attempt_2030-03-01-10-00-00_hw.ipynb", "s.one", "hw.ipynb"),
        ("HW_.._attempt_2030-03-01-10-00-00_hw.ipynb", "student", "hw.ipynb"),
    ],
)
def test_layouts(room, name, student, file):
    take(room, {name: WORK})
    assert filed(room) == {student: {file: WORK}}


def test_accents_are_the_same_in_every_encoding(room):
    name = moodle("Student Ü_7", "é.ipynb")
    for spelling in (
        name.encode(),
        unicodedata.normalize("NFD", name).encode(),
        name.encode("cp437"),
    ):
        gap = "x" * len(spelling)  # zipfile would flag any other name as UTF-8
        output = take(room, zipped({gap: WORK}).replace(gap.encode(), spelling))
        assert filed(room) == {"student-u": {"é.ipynb": WORK}}
    assert "1 unchanged" in output


def test_reuploads_get_their_names_back_and_the_latest_counts(room):
    names = ["hw.ipynb", "hw-1.ipynb", "model-2.py", "part-1.csv", "own-1.csv", f"x-{UUID}.csv"]
    output = take(
        room, {f"s_11_{998 + n}_{name}": name for n, name in enumerate(names)} | {"a.txt": ""}
    )
    plain = ["hw.ipynb", "model.py", "part-1.csv", "own-1.csv", "x.csv"]
    assert filed(room)["s-11"] == dict(zip(plain, names[1:], strict=True))
    assert "s_11_998_hw.ipynb: s_11_999_hw-1.ipynb was uploaded later" in output
    assert "a.txt: it belongs to no student" in output


def test_namesakes_stay_apart_and_others_keep_their_id_across_assignments(room):
    take(room, {moodle("Same Name_1"): V1, moodle("Other_3"): V3})
    take(room, {moodle("Same Name_2"): V2, moodle("Same Name_1"): V1}, day=6)
    assert filed(room) == {
        "same-name": {"hw.ipynb": V1},
        "same-name-2": {"hw.ipynb": V2},
        "other": {"hw.ipynb": V3},
    }
    take(Classroom(room.root, ordinary(), name="next"), {moodle("Other_88"): V1})
    assert set(filed(room, "next")) == {"other"}


def test_canvas_ids_outlive_a_change_of_name_and_anonymity_and_follow_the_roster(room):
    with room.gradebook() as gradebook:
        gradebook.add_student("s2", lms_user_id="12")
    take(room, {"before_11_901_hw.ipynb": V1, "two_12_902_hw.ipynb": V1})
    following = Classroom(room.root, ordinary(), name="next")
    take(following, {"anon_aB3x9_950_hw.ipynb": V2})
    take(following, {"after_11_951_hw.ipynb": V1, "three_13_950_hw.ipynb": V2}, day=6)
    assert set(filed(room)) == {"before-11", "s2"}
    assert set(filed(room, "next")) == {"before-11", "anon-ab3x9"}


@pytest.mark.parametrize(
    "names",
    [
        ["s_11_901_hw.ipynb", "s_11_902_hw-1.ipynb"],
        [moodle("S_7")] * 2,
        [f"HW_s_attempt_2030-03-0{day}-10-00-00_hw.ipynb" for day in (1, 2)],
    ],
)
def test_repeats_change_nothing_newer_work_wins_and_nothing_is_lost(room, names):
    take(room, {names[0]: V1})
    [student] = filed(room)
    room.submit(student, "repaired by hand")
    before = snapshot(room)
    assert "1 unchanged" in take(room, {names[0]: V1}, day=6)
    assert snapshot(room) == before

    assert "1 updated" in take(room, {names[1]: V2}, day=7)
    assert (
        room.root / f"submitted/.replaced/hw/{student}/1/hw.ipynb"
    ).read_text() == "repaired by hand"
    assert "the archive is older" in take(room, {names[0]: V1})
    assert filed(room) == {student: {"hw.ipynb": V2}}
    take(room, {names[0]: V1}, "--force")
    assert filed(room) == {student: {"hw.ipynb": V1}}


def test_work_is_kept_where_it_is_unclear_which_should_count(room):
    take(room, {"a_1_901_hw.ipynb": V1, "b_2_902_hw.ipynb": V1})
    room.submit("c-3", V1)
    newer = {"a_1_950_hw.pdf": "%PDF", "b_2_800_hw.ipynb": V2, "c_3_951_hw.ipynb": V2}
    output = take(room, newer, day=6, code=1)
    assert all(f"{student}: kept" in output for student in ("a-1", "b-2", "c-3"))
    assert list(filed(room).values()) == [{"hw.ipynb": V1}] * 3


def test_a_students_zip_is_unpacked_without_clutter_or_hazards(room):
    kept = {"hw.ipynb": V1, "model.py": "mine", "data/x.zip": "not opened"}
    left = [
        "__MACOSX/hw/._hw.ipynb",
        "hw/.ipynb_checkpoints/hw-checkpoint.ipynb",
        "hw/env/pyvenv.cfg",
    ]
    left += ["hw/timestamp.txt", "../out.txt", "/abs.txt", link("hw/solution.ipynb")]
    inner = {f"hw\\{name}": text for name, text in kept.items()} | dict.fromkeys(left, "x")
    output = take(room, {"s_1_901_work.ZIP": zipped(inner), "s_1_902_hw.ipynb": V2})
    assert filed(room) == {"s-1": kept | {"hw.ipynb": V2, "copy-2/hw.ipynb": V1}}
    for shown in ("__MACOSX", "checkpoints", "hw/env", "timestamp.txt", "../out.txt", "/abs.txt"):
        assert shown in output
    assert "solution.ipynb: it is a link" in output


def test_one_students_bad_file_spares_the_others(room):
    packed = zipfile.ZipInfo("hw.ipynb")
    packed.compress_type = zipfile.ZIP_BZIP2
    files = {
        "good_1_901_hw.ipynb": V1,
        "cut_2_902_hw.zip": zipped({"hw.ipynb": V1})[:-30],
        "bomb_3_903_hw.zip": declaring(2**31, zipped({"hw.ipynb": V1})),
        "liar_4_904_hw.zip": declaring(5, zipped({"hw.ipynb": V1})),
        "packed_5_905_hw.zip": zipped({packed: V1}),
        "link_6_link.html": "<a>",
        "escape_7_907_\x1b[2J.zip": "",
    }
    output = take(room, files, code=1)
    for why in ("is not a zip", "or 256 MB", "is damaged", "Deflate", "link-6: no notebook"):
        assert why in output
    assert "\x1b" not in output
    assert {who for who, work in filed(room).items() if "hw.ipynb" in work} == {"good-1"}
    assert len(filed(room)) == len(files)  # handed in, so not to be taken for absent


GOOD = {"a_1_901_hw.ipynb": V1}


@pytest.mark.parametrize(
    ("archive", "why"),
    [
        (GOOD | {moodle("S_7", "../../x"): ""}, "outside its folder"),
        (GOOD | {"..\\x": ""}, "outside its folder"),
        (GOOD | {link("z_2_902_hw.ipynb"): "../../source/hw/hw.ipynb"}, "it is a link"),
        (GOOD | {"x/" * 600 + "x": ""}, "1,000 bytes"),
        (declaring(2**31, zipped(GOOD | {"z_2_902_hw.ipynb": V1})), "limit of 0.1 GB"),
        (GOOD | {"z_2_902_hw.zip": declaring(2**27, zipped({"hw.ipynb": V1}))}, "limit of 0.1 GB"),
        (zipped(GOOD)[:-30], "cut short"),
        ({"hw.ipynb": V1}, "Canvas, Moodle or Blackboard"),
        ({"a_1_901_hw.ipynb": notebook(answer("elsewhere", ""))}, "those of other, not hw"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_is_refused_before_anything_is_written(room, monkeypatch, archive, why):
    monkeypatch.setattr(importing, "MAX_ARCHIVE_GB", 0.1)
    room.write("source/other/other.ipynb", notebook(answer("elsewhere", "")))
    assert why in take(room, archive, code=1)
    assert not (room.root / "submitted").exists()


@pytest.mark.parametrize(
    ("name", "due", "advice"),
    [
        ("s_LATE_1_901_hw.ipynb", None, "--duedate"),
        (moodle("S_7"), DUE, "--worksheet"),
        ("HW_s_attempt_2030-03-01-10-00-00_hw.ipynb", DUE, "--timezone"),
    ],
)
def test_unknown_lateness_is_said_and_stops_an_import_where_it_costs_marks(room, name, due, advice):
    set_due(room, due)
    strict = Classroom(room.root, ordinary(), config=PENALTY)
    assert advice in take(strict, {name: V1}, code=1)
    assert not filed(room)
    lenient = Classroom(room.root, ordinary())
    assert advice in take(lenient, {name: V1})
    assert list(filed(room).values()) == [{"hw.ipynb": V1}]


def test_bad_options_are_named(room):
    assert "not a known time zone" in take(room, GOOD, "--timezone", "Mars/Base", code=2)
    assert "such as America/Toronto" in take(room, GOOD, "--timezone", "EST", code=2)
    assert "The assignments are: hw" in course(room, "import", "nope", "archive.zip", code=1)


PIECES = st.sampled_from(
    ["..", ".", "/", "\\", "a", "A", "é" * 150, "hw.ipynb", "timestamp.txt", ":"]
)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.sets(st.lists(PIECES, min_size=1, max_size=5).map("".join), max_size=6))
def test_each_file_of_any_zip_is_either_placed_or_listed(tmp_path_factory, names):
    room = Classroom(tmp_path_factory.mktemp("any"), ordinary())
    names = [n for n in names if n.replace("\\", "/").rpartition("/")[2] not in ("", ".")]
    inner = {name: f"content {number}" for number, name in enumerate(names)}
    output = take(room, {"s_1_901_x.zip": zipped(inner), "s_1_902_hw.ipynb": V1})
    work = filed(room)["s-1"]
    assert "timestamp.txt" not in work
    for name, content in inner.items():
        assert content in work.values() or "x.zip/" + name.replace("\\", "/") in output
