"""From release to fetched feedback through nbgrader's exchange."""

from courses import CHECKS, Classroom, checked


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
