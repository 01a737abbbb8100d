"""From release to fetched feedback through nbgrader's exchange."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from courses import CHECKS, Classroom, checked, function, graded, notebook, ordinary, text
from nbgrader.utils import notebook_hash

from course_utils.model.times import read_time


def test_the_round_trip_beside_work_from_an_lms(tmp_path):
    (exchange := tmp_path / "exchange").mkdir()
    shared = (
        f"c.Exchange.root = {str(exchange)!r}\nc.Exchange.cache = {str(tmp_path / 'cache')!r}\n"
    )
    room = Classroom(tmp_path / "course", checked(), CHECKS, shared).release()
    room.nbgrader("release_assignment")

    home = Classroom(tmp_path / "home", {})  # with stock nbgrader, as a student has it
    home.write("nbgrader_config.py", f"{shared}c.CourseDirectory.course_id = 'generative-models'")
    home.nbgrader("fetch_assignment")
    assert (home.root / "hw/checks.py").exists() and not (home.root / "hw/staff").exists()
    (home.root / "hw/hw.ipynb").unlink()
    home.write("hw/hw (1).ipynb", room.solved(double="def double(x):\n    return -2 * x"))
    home.nbgrader("submit")

    room.nbgrader("collect")
    room.submit("from-lms", room.solved())
    room.nbgrader("autograde")
    room.nbgrader("generate_feedback")
    output = room.nbgrader("release_feedback")
    assert "to 1 student" in output and "did not come through the exchange: from-lms." in output

    home.nbgrader("fetch_feedback")
    (fetched,) = home.root.glob("hw/feedback/*/*.html")
    assert "The sizes agree and the signs do not." in fetched.read_text()


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Europe/Istanbul"])
def test_collect_reads_the_exchanges_own_zone(tmp_path, zone):
    room = Classroom(tmp_path, ordinary(), config=settings(tmp_path, zone))
    for hour in (9, 10):
        local = datetime(2030, 1, 5, hour, tzinfo=UTC).astimezone(ZoneInfo(zone))
        stamp = f"{local:%Y-%m-%d %H:%M:%S.%f %Z}"
        room.write(f"generative-models/inbound/a+b+hw+{stamp}+0123456789_-/timestamp.txt", stamp)
    room.run("nbgrader", "db", "assignment", "add", "hw", "--duedate=2030-01-05 09:30 UTC")
    for _ in range(2):  # the second time reads timestamp.txt
        output = room.nbgrader("collect", "--before-duedate")
    assert "Updating" not in output
    stamp = (tmp_path / "submitted/a+b/hw/timestamp.txt").read_text()
    assert read_time(stamp, zone) == datetime(2030, 1, 5, 9)
    room.write("generative-models/inbound/c+hw+2030-01-05 09:00:00.0 IST/timestamp.txt", "")
    assert "IST is a different time" in room.nbgrader("collect", code=1)


def test_renamed_notebooks_get_their_own_pages(tmp_path):
    other = notebook(text("# Halving"), function("half", "x / 2"), graded("t", 1, "assert half(2)"))
    room = Classroom(tmp_path, ordinary(), {"other.ipynb": other}, settings(tmp_path)).release()
    room.submit("one", room.solved(), "z.ipynb")
    room.submit("one", room.solved("other"), "a.ipynb")
    room.submit("one", "secret", "submission_secret.txt")
    for command in ("autograde", "generate_feedback", "release_feedback"):
        room.nbgrader(command)
    for name, page in (("z", "hw"), ("a", "other")):
        released = f"generative-models/feedback/{notebook_hash(secret='secret', notebook_id=name)}"
        expected = (tmp_path / f"feedback/one/hw/{page}.html").read_bytes()
        assert (tmp_path / f"{released}.html").read_bytes() == expected
    room.mark_by_hand("one", "why", 2)
    assert "out of date: one." in room.nbgrader("release_feedback", code=1)
    room.nbgrader("generate_feedback")
    room.submit("one", room.blank(), "z.ipynb")
    assert "out of date: one." in room.nbgrader("release_feedback", code=1)


def settings(exchange, zone="UTC"):
    return f"c.Exchange.root = {str(exchange)!r}\nc.Exchange.timezone = {zone!r}"
