"""nbgrader's formgrader, served on this machine and driven by a browser."""

import json
import shutil
import subprocess
import time
from datetime import datetime
from urllib.parse import quote

import pytest
from browsing import HOSTILE, IMAGE, browser, copy_of, feedback_of, graded_class
from courses import RUBRIC, graded, notebook


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return copy_of(graded_class(tmp_path_factory), tmp_path_factory.mktemp("formgrader"))


@pytest.fixture(scope="module")
def page(room, tmp_path_factory):
    home = tmp_path_factory.mktemp("jupyter")
    folders = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("RUNTIME", "CONFIG", "DATA")}
    options = ["--ip=127.0.0.1", "--port=0", "--allow-root", "--log-level=ERROR"]
    with browser() as page, room.start("jupyter-server", *options, env=folders) as server:
        try:
            while not (found := [p for p in home.glob("jpserver-*.json") if p.stat().st_size]):
                assert server.poll() is None, server.stdout.read()
                time.sleep(0.1)
            details = json.loads(found[0].read_text())
            page.base = f"http://127.0.0.1:{details['port']}/formgrader"
            page.token = details["token"]
            page.goto(f"{page.base}/gradebook?token={page.token}")
            yield page
        finally:
            server.terminate()
            try:
                server.communicate(timeout=20)
            except subprocess.TimeoutExpired:
                server.kill()


def submission(page, room, student):
    with room.gradebook() as gradebook:
        identity = gradebook.find_submission_notebook("hw", "hw", student).id
    return f"{page.base}/submissions/{identity}/"


def enter(page, field, value):
    with page.expect_response(lambda response: response.request.method == "PUT"):
        page.fill(field, value)
        page.locator(field).blur()


def press(page, student, button):
    """One of the buttons in a student's row, and the dialogue that it ends in."""
    page.goto(f"{page.base}/manage_submissions/hw")
    row = page.locator("tr", has=page.get_by_text(student, exact=True))
    row.locator(f".{button} a").click()
    return page.inner_text(".modal.in")


def test_a_mark_and_a_comment_reach_the_next_feedback(page, room):
    page.errors.clear()
    page.goto(submission(page, room, "right"), wait_until="networkidle")
    assert RUBRIC in page.locator(".staff-only").first.inner_text()
    assert page.get_attribute("#root-test", "placeholder") == "4"
    assert page.locator("math msup").count() == 3
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1, 1, 1]
    enter(page, "#why", "2.5")
    enter(page, "#why-comment", "Mention **zero** too.")
    assert page.errors == []
    assert "Success" in press(page, "right", "generate-feedback")
    page.goto(feedback_of(room, "right").as_uri())
    assert page.inner_text("#score") == "15.5 / 19 so far"
    assert page.inner_text("#about-why .comment strong") == "zero"


def test_the_autograde_button_uses_this_grader(page, room):
    room.submit("blank", room.solved(), "renamed.ipynb")
    assert "Success" in press(page, "blank", "autograde")
    assert room.totals()["blank"] == 13


def test_no_script_runs_on_a_submissions_page(page, room):
    page.fetched.clear()
    page.goto(address := submission(page, room, HOSTILE), wait_until="networkidle")
    assert page.inner_text(".output_html b") == "Bold" and IMAGE in page.inner_text("#notebook")
    assert page.locator("[onerror], [onload], #notebook script, #notebook a[href]").count() == 0
    assert all(url.startswith(page.base) for url in page.fetched)
    assert page.goto(f"{address}own.html").ok
    assert page.alarms == []


def test_no_script_runs_on_the_list_pages(page, room):
    student = f"manage_students/{quote(HOSTILE)}"
    for path in (
        "manage_students",
        "manage_submissions/hw",
        "gradebook/hw/hw",
        student,
        f"{student}/hw",
    ):
        page.goto(f"{page.base}/{path}")
        page.wait_for_selector("#main-table a", state="attached")
        assert page.locator("[onerror]").count() == 0, path
    assert IMAGE in press(page, HOSTILE, "generate-feedback")
    assert page.alarms == []


def test_the_live_notebook_is_not_offered(page, room):
    page.goto(submission(page, room, "right"), wait_until="networkidle")
    assert page.inner_text(".live-notebook").strip().startswith("Submission #")
    page.click(".live-notebook .glyphicon-eye-open")
    assert page.inner_text(".live-notebook").strip().startswith("One, Student Á.")
    assert page.locator(".live-notebook a").count() == 0


def post(page, path, /, **form):
    address = page.base.removesuffix("formgrader") + path
    return page.request.post(address, form=form, headers={"Authorization": f"token {page.token}"})


def test_the_validate_button_runs_in_the_sandbox(page, room):
    room.write("nosy/nosy.ipynb", notebook(graded("t", 1, f"open('{room.root}/gradebook.db')")))
    (failed,) = post(page, "assignments/validate", path="nosy/nosy.ipynb").json()["value"]["failed"]
    assert "PermissionError" in failed["raw_error"] or "FileNotFoundError" in failed["raw_error"]


def test_the_deadline_editor_stores_the_instant_or_says_why_not(page, room):
    def save(zone):
        page.goto(f"{page.base}/manage_assignments")
        page.click("td.edit a")
        page.fill("input.modal-duedate", "2030-03-01T23:59")
        page.fill("input.modal-timezone", zone)
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.click("button.save")

    save("-0500")
    save("Toronto")
    assert "'Toronto' is not a known time zone" in page.inner_text("#refused-modal.in")
    with room.gradebook() as gradebook:
        assert gradebook.find_assignment("hw").duedate == datetime(2030, 3, 2, 4, 59)


@pytest.mark.parametrize("deadline", [datetime(2030, 3, 10, 5), datetime(2030, 7, 1)])
def test_saving_the_editor_unchanged_keeps_the_deadline_in_either_season(page, room, deadline):
    with room.gradebook() as gradebook:
        gradebook.update_or_create_assignment("hw", duedate=deadline)
    with open(room.root / "nbgrader_config.py", "a") as config:
        config.write("\nc.NbGraderAPI.timezone = 'America/Toronto'")
    address = f"{page.base}/api/assignment/hw"
    headers = {"Authorization": f"token {page.token}"}
    form = page.request.get(address, headers=headers).json()
    saved = page.request.put(address, data=form, headers=headers).json()
    assert saved["duedate"] == deadline.isoformat()


@pytest.mark.parametrize("broken", ["'", ""])
def test_a_button_does_nothing_once_the_config_is_broken(page, room, broken):
    config = (room.root / "nbgrader_config.py").read_text()
    shutil.rmtree(room.root / "release", ignore_errors=True)
    room.write("nbgrader_config.py", broken)
    try:
        assert post(page, "formgrader/api/assignment/hw/assign").status == 500
    finally:
        room.write("nbgrader_config.py", config)
    assert not (room.root / "release").exists()
    assert post(page, "formgrader/api/assignment/hw/assign").json()["success"]
