"""nbgrader's formgrader, served on this machine and driven by a browser."""

import json
import shutil
import subprocess
import time
from datetime import datetime
from urllib.parse import quote

import psutil
import pytest
from browsing import HOSTILE, IMAGE, browser, copy_of, feedback_of, graded_class
from courses import RUBRIC, eventually, graded, notebook
from filelock import FileLock
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return copy_of(graded_class(tmp_path_factory), tmp_path_factory.mktemp("formgrader"))


@pytest.fixture(scope="module")
def page(room, tmp_path_factory):
    home = tmp_path_factory.mktemp("jupyter")
    folders = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("RUNTIME", "CONFIG", "DATA")}
    options = ["--ip=127.0.0.1", "--port=0", "--allow-root", "--log-level=ERROR"]
    options += [  # JupyterLab would look these up on the web
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with browser() as page, room.start("jupyter-server", *options, env=folders) as server:
        try:
            while not (found := [p for p in home.glob("jpserver-*.json") if p.stat().st_size]):
                assert server.poll() is None, server.stdout.read()
                time.sleep(0.1)
            details = json.loads(found[0].read_text())
            page.base = f"http://127.0.0.1:{details['port']}/formgrader"
            page.on("dialog", lambda dialog: dialog.accept())
            page.server = psutil.Process(server.pid)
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
    recorded = room.run("course", "history", "--student", "right")
    assert "mark: none -> 2.5" in recorded and "Mention" in recorded and "unknown" not in recorded
    room.nbgrader("generate_feedback", "--student", "right")
    page.goto(feedback_of(room, "right").as_uri())
    assert page.inner_text("#score") == "15.5 / 19 so far"
    assert page.inner_text("#about-why .comment strong") == "zero"


def stored(room, student, cell="why"):
    with room.gradebook() as gradebook:
        grade = gradebook.find_grade(cell, "hw", "hw", student)
        comment = gradebook.find_comment(cell, "hw", "hw", student)
        return grade.manual_score, grade.extra_credit, comment.manual_comment


@pytest.mark.slow
def test_a_mark_is_read_as_it_was_meant_or_refused(page, room):
    page.goto(submission(page, room, "scaled[3]"))
    enter(page, "#why", "1,5")
    enter(page, "#why_extra_credit", "0,25")
    assert stored(room, "scaled[3]") == (1.5, 0.25, None)
    expect(page.locator("#standing")).to_have_text("Awaiting marking: 10.75 / 19 so far.")
    for typed, why in (("15", "more than the 3"), ("-1", "below 0"), ("2 pts", "not a number")):
        enter(page, "#why", typed)
        expect(page.locator("#unsaved")).to_contain_text(why)
        assert page.input_value("#why") == typed and stored(room, "scaled[3]")[0] == 1.5
    page.get_by_role("button", name="Discard").click()
    assert page.input_value("#why") == "1.5" and page.locator("#unsaved").count() == 0
    page.locator(".nbgrader_cell:has(#why) .full-credit").click()
    page.keyboard.press("Control+.")
    page.wait_for_url(lambda url: not url.startswith(submission(page, room, "scaled[3]")))
    assert stored(room, "scaled[3]")[0] == 3


@pytest.mark.slow
def test_a_failed_save_is_shown_outlives_the_page_and_is_sent_again(page, room):
    page.goto(submission(page, room, "scaled[5]"))
    page.route("**/api/grade/*", lambda route: route.abort())
    page.route("**/api/comment/*", lambda route: route.fulfill(status=500))
    page.fill("#why", "2")
    page.fill("#why-comment", "Typed, and never left.")
    expect(page.locator("#unsaved")).to_contain_text("the mark for why")
    page.reload()
    expect(page.locator("#why-comment")).to_have_value("Typed, and never left.")
    expect(page.locator("#unsaved p")).to_have_count(2)
    page.goto(f"{page.base}/gradebook")
    expect(page.locator("#unsaved p")).to_have_count(2)
    assert stored(room, "scaled[5]") == (None, None, None)
    page.unroute("**/api/grade/*")
    page.unroute("**/api/comment/*")
    expect(page.locator("#unsaved")).to_have_count(0)
    assert stored(room, "scaled[5]") == (2, None, "Typed, and never left.")


@pytest.mark.slow
def test_another_tas_mark_is_not_overwritten_unasked(page, room):
    page.goto(submission(page, room, "scaled[5]"), wait_until="networkidle")
    room.mark_by_hand("scaled[5]", "draw", 2)
    enter(page, "#draw_extra_credit", "1")
    enter(page, "#draw", "0.5")
    expect(page.locator("#unsaved")).to_contain_text("Theirs: “2”. Yours: “0.5”.")
    assert stored(room, "scaled[5]", "draw")[:2] == (2, 1)
    page.get_by_role("button", name="Save mine").click()
    expect(page.locator("#unsaved")).to_have_count(0)
    assert stored(room, "scaled[5]", "draw")[:2] == (0.5, 1)


@pytest.mark.slow
def test_a_flag_that_was_not_saved_says_so(page, room):
    page.goto(submission(page, room, "scaled[5]"), wait_until="networkidle")
    page.route("**/flag", lambda route: route.abort(), times=1)
    page.keyboard.press("Control+Shift+F")
    assert "does not answer" in page.inner_text("#refused-modal.in")


@pytest.mark.slow
def test_a_comment_has_a_preview(page, room):
    page.goto(submission(page, room, "scaled[5]"))
    page.fill("#draw-comment", rf"List<int> and \(\chi^2\) {IMAGE}")
    preview = page.locator(".preview:has(msup)").inner_text()
    assert preview.startswith("List<int> and") and IMAGE in preview and page.alarms == []


def cells_of(page, path, student=""):
    """The status and score in the first row of a list that names the student."""
    page.goto(f"{page.base}/{path}")
    row = page.locator("#main-table tr:has(.score, .avg-score)", has_text=student).first
    row.wait_for()
    return " ".join(" ".join(row.locator(".status, .score, .avg-score").all_inner_texts()).split())


@pytest.mark.slow
def test_late_work_has_the_score_that_it_has_everywhere(page, room):
    room.submit("wrong", "2030-01-01 12:00:00 UTC", "timestamp.txt")
    with room.gradebook() as gradebook:
        gradebook.update_or_create_assignment("hw", duedate=datetime(2030, 1, 1, 10))
    late = "Late by 2 hours: 2 less a penalty of 2."
    assert cells_of(page, "manage_submissions/hw", "wrong") == f"awaiting marking {late} 0 / 19"
    for path in ("manage_students/wrong", "manage_students/wrong/hw"):
        assert cells_of(page, path) == f"0 / 19 {late}"
    assert cells_of(page, "gradebook/hw/hw", "wrong") == f"0 / 19 {late}"
    assert cells_of(page, "manage_students", "wrong") == "0 / 19"
    page.goto(submission(page, room, "wrong"))
    assert page.inner_text("#standing") == f"Awaiting marking: 0 / 19 so far. {late}"
    rows = [row for row in room.export().values() if row["status"] == "awaiting marking"]
    mean = round(sum(float(row["score"]) for row in rows) / len(rows), 2)
    assert cells_of(page, "gradebook") == cells_of(page, "gradebook/hw") == f"{mean:g} / 19"


@pytest.mark.slow
def test_work_that_is_not_graded_has_no_score_and_says_why(page, room):
    why = "Reason: hw.ipynb: it is a PDF, not a notebook."
    room.submit("scaled[3]", "soon", "timestamp.txt")
    assert cells_of(page, "manage_submissions/hw", "pdf") == f"not graded {why} –"
    assert "timestamp.txt" in page.inner_text("tr:has-text('scaled[3]') .status")
    assert cells_of(page, "gradebook/hw/hw", "pdf") == f"not graded {why}"
    assert cells_of(page, "manage_students", "pdf") == "– Not graded: hw."
    assert page.get_attribute("text=Marking desk", "href") == "/desk/"
    page.goto(submission(page, room, "pdf"))
    assert page.inner_text("#standing") == f"Not graded. {why}"
    assert "YOUR " not in page.inner_text("#notebook") and page.locator("#why").is_visible()


def test_the_server_answers_while_the_autograde_button_runs(page, room):
    room.submit("blank", room.solved(), "renamed.ipynb")
    assert "the work has changed" in cells_of(page, "manage_submissions/hw", "blank")
    with FileLock(room.root / ".grading.lock"):  # the run cannot end until this is let go
        page.click("tr:has-text('blank') .autograde a")
        eventually(lambda: page.server.children())
        assert page.request.get(f"{page.base}/api/submissions/hw").ok
    assert "Success" in page.inner_text(".modal.in")
    log = page.inner_text(".modal.in pre")
    assert log.startswith("Awaiting marking: 13 / 19 so far.") and log.count("\n") < 8
    assert room.totals()["blank"] == 13


@pytest.mark.slow
def test_links_work_in_jupyterlabs_viewer(page, room):
    room.mark_by_hand("right", "why", 2.5)
    room.run("course", "report", "hw")
    lab = page.base.replace("formgrader", "lab/tree")
    page.goto(f"{lab}/reports/hw.html?token={page.token}")
    report = page.frame_locator(".jp-HTMLViewer iframe")
    expect(report.locator("noscript p")).to_contain_text("Trust HTML", timeout=60_000)
    page.get_by_role("button", name="Trust HTML").click()
    expect(report.locator("noscript p")).to_have_count(0)
    report.locator("#students").get_by_role("link", name="right").click()
    assert report.locator(".panel:target .score").inner_text().startswith("15.5 / 19")
    assert report.locator("a[href]:not([href^='#'])").count() == 0
    report.get_by_role("link", name="Back to the report").click()
    expect(report.locator(".panel:visible")).to_have_count(0)
    assert report.locator("h1").first.inner_text() == "hw"


def test_no_script_runs_on_a_submissions_page(page, room):
    page.goto("about:blank")  # or the page before may still be fetching
    page.fetched.clear()
    page.goto(address := submission(page, room, HOSTILE), wait_until="networkidle")
    assert page.inner_text(".output_html b") == "Bold" and IMAGE in page.inner_text("#notebook")
    assert page.locator("[onerror], [onload], #notebook script, #notebook a[href]").count() == 0
    assert [url for url in page.fetched if not url.startswith(page.base)] == []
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
    dialogue = press(page, HOSTILE, "generate-feedback")
    assert "Success" in dialogue and IMAGE in dialogue
    assert page.alarms == []


@pytest.mark.slow
def test_the_live_notebook_is_not_offered(page, room):
    page.goto(submission(page, room, "right"), wait_until="networkidle")
    assert page.inner_text(".live-notebook").strip().startswith("Submission #")
    page.click(".live-notebook .glyphicon-eye-open")
    assert page.inner_text(".live-notebook").strip().startswith("One, Student Á.")
    assert page.locator(".live-notebook a").count() == 0


def post(page, path, /, **form):
    address = page.base.removesuffix("formgrader") + path
    return page.request.post(address, form=form, headers={"Authorization": f"token {page.token}"})


@pytest.mark.slow
def test_the_validate_button_runs_in_the_sandbox(page, room):
    room.write("nosy/nosy.ipynb", notebook(graded("t", 1, f"open('{room.root}/gradebook.db')")))
    (failed,) = post(page, "assignments/validate", path="nosy/nosy.ipynb").json()["value"]["failed"]
    assert "PermissionError" in failed["raw_error"] or "FileNotFoundError" in failed["raw_error"]


@pytest.mark.slow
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
@pytest.mark.slow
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


@pytest.mark.slow
def test_a_button_does_nothing_once_the_config_is_broken(page, room):
    config = (room.root / "nbgrader_config.py").read_text()
    shutil.rmtree(room.root / "release", ignore_errors=True)
    try:
        for broken in ("'", ""):
            room.write("nbgrader_config.py", broken)
            assert post(page, "formgrader/api/assignment/hw/assign").status == 500
    finally:
        room.write("nbgrader_config.py", config)
    assert not (room.root / "release").exists()
    assert post(page, "formgrader/api/assignment/hw/assign").json()["success"]
