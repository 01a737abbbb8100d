"""The marking desk in Chromium: one graded class, one server and two TAs."""

import csv
import json
import signal
import urllib.error
import urllib.request

import pytest
from browsing import HOSTILE, IMAGE, SCRIPT, browser
from courses import ROOT, eventually, find
from desk_class import ESSAYS, QUESTIONS, graded_room
from desks import Marker, Server
from filelock import FileLock
from playwright.sync_api import expect

from course_utils.desk.addresses import alias_of

pytestmark = pytest.mark.slow

ANN, BOB, CAT, DAN, EVE = list(ESSAYS)[:5]
ENABLING = ROOT / "course_utils/desk/jupyter_server.json"
SHEET = "Student,ID,SIS User ID,SIS Login ID,Section,HW (42)\n    Points Possible,,,,,43\n"


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return graded_room(tmp_path_factory.mktemp("desk"))


@pytest.fixture(scope="module")
def server(room, tmp_path_factory):
    server = Server(room, tmp_path_factory.mktemp("jupyter"))
    yield server
    said = server.stop(signal.SIGINT)
    assert "Traceback" not in said, said


@pytest.fixture(scope="module")
def markers(server):
    with browser() as page:
        yield [Marker(page.context.browser, server, name) for name in ("Tess", "Uma")]


@pytest.fixture
def tess(markers):
    yield markers[0]
    assert not markers[0].errors and not markers[0].alarms


@pytest.fixture
def uma(markers):
    yield markers[1]
    assert not markers[1].errors and not markers[1].alarms


def open_answer(marker, question, student):
    marker.visit("hw", "mark", "hw", question, alias_of("hw", student))


def marks(room, question):
    """The manual marks that nbgrader reads from the gradebook."""
    with room.gradebook() as gradebook:
        grades = {who: gradebook.find_grade(question, "hw", "hw", who) for who in ESSAYS}
        return {who: g.manual_score for who, g in grades.items() if g.manual_score is not None}


def history(room, kind, question):
    lines = (room.root / "gradebook-history.jsonl").read_text().splitlines()
    entries = map(json.loads, lines)
    return [e for e in entries if e["kind"] == kind and e.get("cell", "") == question]


def reviews(room, question, student):
    return [e.get("new") for e in history(room, "review", question) if e["student"] == student]


def fetch(address, body=None, **headers):
    request = urllib.request.Request(address, body and json.dumps(body).encode(), headers)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(request) as reply:
            return reply.status, reply.url, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.url, error.read().decode()


def ask(server, name, **body):
    token = {"Authorization": f"token {server.token}"}
    status, _, text = fetch(f"{server.base}api/{name}", {"assignment": "hw", **body}, **token)
    return status, json.loads(text)


def test_looking_changes_no_record_and_shows_no_name(room, server, tess):
    records = [room.root / "gradebook.db", room.root / "gradebook-history.jsonl"]
    before, replies = [path.read_bytes() for path in records], []
    for who in (ANN, "pdf-synthetic"):
        where = {"notebook": "hw", "cell": "keys", "student": alias_of("hw", who)}
        for name in ("overview", "question", "answers", "student", "notebook", "deal"):
            status, reply = ask(server, name, **where)
            assert status == 200 or (name == "notebook" and who != ANN)
            replies.append(json.dumps(reply))
    assert reply["sheet"]["answer"] == [] and "it is a PDF" in reply["sheet"]["problem"]
    ask(server, "release")
    assert not any(word in "".join(replies) for word in ("synthetic", "Annabel", '#\\"-'))
    tess.visit("hw")
    assert "1 blank, 1 not graded" in tess.text("main")
    tess.press("n")
    tess.see("Annabel Test (ann-synthetic)")
    tess.press("n")
    tess.see(f"Student {alias_of('hw', ANN)[:6]}")
    assert [path.read_bytes() for path in records] == before


def test_every_text_box_takes_real_key_presses(tess):
    def check_typing(text):
        tess.press("ControlOrMeta+a", *text, "x", "Backspace")
        assert tess.page.input_value(":focus") == text

    tess.visit("hw")
    tess.press("n")
    tess.see("Annabel")
    tess.press("/", "Enter")
    assert tess.page.url.endswith("/in/hw")
    check_typing("dan-")
    tess.press("Enter")
    tess.see(DAN, "h1")
    tess.press("n")
    tess.see("Student ", "h1")
    for opener in ("[data-cell=keys] button", "button:text-is('Flag')", ".who"):
        tess.page.click(opener)
        for box in tess.page.locator("dialog :is(input, textarea)").all():
            box.focus()
            check_typing("no 1?")
        tess.press("Escape")
        tess.page.wait_for_selector("dialog", state="detached")
    open_answer(tess, "apart", ANN)
    for keys in (["a"], ["c"], ["i"], ["i", "Tab"]):
        tess.press(*keys)
        check_typing("0.5")
        tess.press("Escape")
        tess.page.wait_for_selector("dialog", state="detached")


def test_full_marks_stay_within_the_points_when_the_rubric_changes(room, tess):
    open_answer(tess, "final", ANN)
    tess.press("e")
    tess.page.fill("[aria-label=Points] >> nth=1", "0.5")
    tess.press("Enter")
    tess.see("The rubric is saved")
    tess.press("f")
    assert tess.page.input_value("fieldset input") == "1"
    tess.press("u")
    tess.see("is undone")
    assert tess.text(".score") == "3 / 3" and tess.page.input_value("fieldset input") == ""
    tess.press("Enter")
    tess.saved()
    assert marks(room, "final") == {ANN: 3}


def test_a_question_is_marked_by_keyboard_alone(room, tess):
    keys = {"Long": "123", "Twin": "0", "Signs": "2-", "Hostile": "1"}
    tess.page.goto(tess.server.base)
    tess.see("Choose an assignment")
    tess.loads.clear()
    tess.press("1")
    tess.see("answers to mark")
    tess.press("Enter")
    tess.answer()
    tess.press("Enter")
    tess.see("Give a mark first")
    tess.see("Students see none of these items")
    tess.press("e", "Tab", "Tab", "Space", *["Tab"] * 4, "Space", "Enter")
    tess.see("0 marks moved")
    assert "Students see none" not in tess.text(".items")
    seen = []
    while text := tess.answer():
        seen.append(text.partition(".")[0])
        tess.press(*keys[seen[-1]])
        if seen[-1] == "Long":
            assert tess.page.locator(".answer p").count() == 3
            assert_all_is_in_view(tess)
        if seen[-1] == "Twin":
            tess.see("and 1 more with the same answer")
        if seen[-2:] == ["Signs", "Signs"]:
            tess.press("c", "ArrowDown", "Enter")
        elif seen[-1] == "Signs":
            tess.press("c")
            tess.type("What of $x > 0$?")
            tess.page.wait_for_selector(".preview math")
        tess.press("Enter")
    assert sorted(seen) == ["Hostile", "Long", "Signs", "Signs", "Twin"]
    tess.see("6 of 6", "header")
    tess.saved()
    assert tess.loads == []
    assert marks(room, "keys") == {ANN: 3, BOB: 0, CAT: 0, DAN: 1, EVE: 1, HOSTILE: 1}
    assert {entry["who"] for entry in history(room, "mark", "keys")} == {"Tess"}
    comments = {entry["student"]: entry["new"] for entry in history(room, "comment", "keys")}
    assert comments == {DAN: "What of $x > 0$?", EVE: "What of $x > 0$?"}


def assert_all_is_in_view(marker):
    overflowing = """() => [...document.querySelectorAll("html, body, main, .scroll")]
        .filter((e) => e.scrollHeight > e.clientHeight + 1 || e.scrollWidth > e.clientWidth + 1)
        .map((e) => e.className || e.tagName)"""
    marker.page.wait_for_selector(".figures img")
    assert marker.page.evaluate(overflowing) == []
    for part in (".question", ".answer", ".figures img", ".failed", ".items", ".model .prose"):
        box = marker.page.locator(part).first.bounding_box()
        assert box["height"] > 10 and box["y"] + box["height"] <= 800, part
    assert "Two minus signs" in marker.text(".model") and "Rubric" not in marker.text(".model")


def test_two_tas_are_never_dealt_the_same_answer_even_from_two_servers(room, tess, tmp_path):
    second = Server(room, tmp_path)
    try:
        vic = Marker(tess.page.context.browser, second, "Vic")
        seen = {tess: [], vic: []}
        for marker in seen:
            marker.visit("hw", "mark", "hw", "pair")
        while len(marks(room, "pair")) < len(ESSAYS):
            for marker, key in ((tess, "1"), (vic, "2")):
                if text := marker.answer():
                    seen[marker].append(text)
                    marker.press(key, "Enter")
                    marker.saved()
        assert seen[tess] and seen[vic] and len({*seen[tess], *seen[vic]}) == 5
        assert len(seen[tess] + seen[vic]) == 5 and len(history(room, "mark", "pair")) == 6
        vic.visit("hw", "mark", "hw", "keys")
        assert "Next question: clash" in vic.text(".empty")  # "pair" is finished
        vic.page.click(".empty button:has-text('All answers')")
        vic.see("All answers", "h1")
        vic.visit("hw")
        means = vic.text("tr:has-text('pair')")
        assert "6 of 6" in means and "Tess 1 (" in means and "Vic 1.5 (" in means
        vic.page.close()
    finally:
        second.stop()


def test_a_conflicting_save_overwrites_nothing_until_its_ta_decides(room, tess, uma):
    for student, choice, kept in ((ANN, "Keep theirs", 1), (DAN, "Use mine", 1.5)):
        for marker in (tess, uma):
            marker.visit("hw")
        for marker in (tess, uma):
            open_answer(marker, "clash", student)
        uma.see("Tess has this answer open too")
        tess.press("1", "Enter")
        tess.saved()
        uma.press("2", "Enter")
        uma.see("1 change not saved", "#trouble")
        assert marks(room, "clash")[student] == 1
        uma.reload()
        uma.press("r")
        assert uma.text(".sides").split() == ["Tess", "1", "You", "1.5"]
        uma.page.click(f"text={choice}")
        uma.saved()
        assert marks(room, "clash")[student] == kept


def test_a_dropped_connection_loses_no_mark_and_no_draft(room, tess):
    open_answer(tess, "drop", ANN)
    tess.press("2", "c")
    tess.type("Half typed")
    tess.reload()
    tess.see("1.5", ".score")
    tess.page.route("**/api/save", lambda route: route.abort())
    tess.press("Enter")
    tess.see("1 change not saved yet", "#trouble")
    tess.reload()
    open_answer(tess, "drop", ANN)
    tess.see("1 change not saved yet", "#trouble")
    tess.see("1.5", ".score")
    assert marks(room, "drop") == {}
    tess.page.route(
        "**/api/save", lambda route: (route.fetch(), route.abort())
    )  # the reply is lost
    tess.reload()
    while not marks(room, "drop"):
        tess.page.wait_for_timeout(20)
    tess.page.unroute_all(behavior="wait")
    tess.reload()
    tess.saved()
    assert [entry["new"] for entry in history(room, "mark", "drop")] == [1.5]
    assert [entry["new"] for entry in history(room, "comment", "drop")] == ["Half typed"]


def test_marks_given_while_the_server_is_dead_arrive_when_it_is_back(room, server, tess):
    open_answer(tess, "kill", ANN)
    tess.press("1", "Enter")
    tess.saved()
    tess.answer()
    server.stop()
    tess.press("f", "Enter")
    tess.see("cannot be reached", "#trouble")
    assert marks(room, "kill") == {ANN: 1}
    server.start()
    tess.saved()
    assert set(marks(room, "kill").values()) == {1, 3}
    while tess.page.wait_for_selector(".answer, .empty button") and tess.answer():
        tess.press("f", "Enter")
    tess.saved()
    assert marks(room, "kill") == dict.fromkeys(ESSAYS, 3) | {ANN: 1}


def test_a_regrade_during_marking(room, tess, uma):
    open_answer(tess, "regrade", DAN)
    tess.press("1", "Enter")
    tess.saved()
    open_answer(tess, "regrade", EVE)
    for student in (DAN, EVE):
        work = room.read(f"submitted/{student}/hw/hw.ipynb")
        find(work, "regrade")["source"] = f"Rewritten by {student[0]}."
        room.submit(student, work)
    with FileLock(room.root / ".grading.lock"):  # as autograde holds it
        tess.press("f", "Enter")
        tess.see("is being graded again", "#trouble")
        open_answer(uma, "regrade", ANN)
        uma.press("2", "Enter")
        uma.saved()
        tess.page.route("**/api/save", lambda route: route.abort())
        tess.see("cannot be reached", "#trouble")  # so that the regrade gets there first
    room.nbgrader("autograde", "--student=[de]*")
    tess.page.unroute_all(behavior="wait")
    tess.see("You need to decide", "#trouble")
    assert marks(room, "regrade") == {ANN: 1.5, DAN: 1}
    tess.press("r")
    tess.page.click("text=Mark it again")
    tess.see("Rewritten by e", ".answer")
    open_answer(tess, "regrade", DAN)
    tess.see("changed after this mark was given")
    tess.press("Enter")
    tess.saved()
    assert reviews(room, "regrade", DAN) == [True, None]
    assert marks(room, "regrade") == {ANN: 1.5, DAN: 1}


def test_nothing_is_served_or_saved_without_the_token_or_the_xsrf_header(server, tess):
    feedback = f"pages/hw/feedback/{alias_of('hw', ANN)}/hw"
    for path in ("", "in/hw", "pages/hw/report", feedback):
        assert "/login" in fetch(server.base + path)[1]
    flag = {"assignment": "hw", "notebook": "hw", "student": alias_of("hw", ANN), "flagged": True}
    assert fetch(f"{server.base}api/flag", flag)[0] == 403
    assert fetch(f"{server.base}api/flag", flag, Authorization="token wrong")[0] == 403
    assert tess.page.request.post(f"{server.base}api/flag", data=flag).status == 403
    assert not ask(server, "student", student=flag["student"])[1]["flagged"]
    for path in ("api/kernels", "api/contents", "files/gradebook.db", "terminals/1"):
        address = server.base.replace("desk/", path)
        assert fetch(address, Authorization=f"token {server.token}")[0] == 404


def test_script_in_answers_comments_items_and_ids_stays_text(room, tess):
    open_answer(tess, "script", HOSTILE)
    tess.press("n")
    tess.see(HOSTILE, ".label")
    assert IMAGE in tess.text(".texts")
    tess.press("i")
    tess.type(IMAGE + SCRIPT, "Enter")
    tess.see("0 marks moved")
    tess.press("4", "x")
    tess.type(IMAGE, "Enter")
    tess.see("flagged", ".label")
    tess.press("w")
    tess.see("Hostile.", "dialog")
    tess.press("Escape", "c")
    tess.type(f"*Look* {IMAGE} {SCRIPT}")
    tess.page.wait_for_selector(".preview .prose")
    tess.press("Enter")
    tess.answer()
    tess.press("c")
    tess.see(SCRIPT, ".offers")
    for screen in ([], ["answers", "hw", "script"], ["student", alias_of("hw", HOSTILE)]):
        tess.visit("hw", *screen)
        tess.see(HOSTILE)
        assert tess.page.locator("main script, [onerror], a[href^=javascript]").count() == 0
    assert IMAGE in tess.text(".history >> nth=0")
    tess.press("n")
    # Even HTML that got past the filter could not run.
    with tess.page.expect_console_message(lambda message: "inline event handler" in message.text):
        tess.page.evaluate("(html) => document.body.insertAdjacentHTML('beforeend', html)", IMAGE)


def test_a_rubric_change_moves_its_marks_and_both_can_be_undone(room, tess):
    for student, keys in ((ANN, "12"), (BOB, "2"), (DAN, "2")):
        open_answer(tess, "edit", student)
        tess.press(*keys, "Enter")
        tess.saved()
    room.mark_by_hand(DAN, "edit", 2)  # as the formgrader does
    open_answer(tess, "edit", EVE)
    tess.press("1", "a")
    tess.type("15", "Enter")
    tess.see("must be from 0 to 3")
    tess.page.fill("fieldset input", "0,25")
    tess.press("Enter")
    tess.saved()
    before = {ANN: 2.5, BOB: 1.5, CAT: 1.5, DAN: 2, EVE: 1.25}
    assert marks(room, "edit") == before
    tess.press("e")
    tess.page.fill("[aria-label=Points] >> nth=1", "0.5")
    tess.press("Enter")
    tess.see("3 marks moved")
    assert marks(room, "edit") == before | {ANN: 1.5, BOB: 0.5, CAT: 0.5}
    tess.press("u")
    tess.see("is undone")
    assert marks(room, "edit") == before
    tess.press("u")
    tess.see("surely", ".answer")
    tess.saved()
    assert EVE not in marks(room, "edit") and "1.25" in tess.text(".score")
    open_answer(tess, "edit", DAN)
    tess.see("from the formgrader")


def test_an_old_rubric_code_and_a_task_can_be_marked(room, tess):
    open_answer(tess, "old", DAN)
    assert "And an afterthought." in tess.answer() and "1: one thing" in tess.text(".model")
    tess.press("2", "Enter")
    tess.saved()
    assert marks(room, "old") == {DAN: 2}
    open_answer(tess, "code", ANN)
    assert tess.answer().split()[-1] == "six"
    tess.see("and 4 more with the same answer")  # Bob's code is the same, but not its output
    tess.press("1", "Enter")
    assert tess.answer().split()[-1] == "seven"
    tess.saved()
    assert marks(room, "code") == {who: 0.5 for who in ESSAYS if who != BOB}
    open_answer(tess, "draw", DAN)
    assert tess.answer() == "My drawing, number 3." and tess.text(".question") == "Draw it."
    tess.press("1", "Enter")
    tess.saved()
    assert marks(room, "draw") == {DAN: 2}


def test_an_answer_can_be_skipped_and_identical_ones_marked_apart(room, tess):
    open_answer(tess, "apart", BOB)
    tess.press("s", "1", "Enter")
    while not tess.answer().startswith("Twin"):
        tess.press("ArrowRight")
    tess.press("2", "Enter")
    while tess.answer():
        tess.press("ArrowRight")
    tess.saved()
    assert marks(room, "apart") == {BOB: 1, CAT: 1.5}
    tess.see("Return to the 4 that you skipped")
    tess.press("Enter")
    tess.page.wait_for_selector(".answer")


def test_an_override_takes_a_reason_and_a_flag_is_resolved(room, server, tess):
    tess.visit("hw", "student", alias_of("hw", ANN))
    tess.page.click("[data-cell=square-test] button")
    tess.press("9", "Tab", "Enter")
    tess.see("Give a number from 0 to 2", ".field:has(:focus):has-text('Mark') + .problem")
    tess.type("1,5", "Enter")
    tess.see("An override needs a reason", ".field:has(:focus):has-text('Reason') + .problem")
    tess.type("Only a typo", "Enter")
    told = "Tess overrode the automatic mark (now 0) with 1.5. Reason: Only a typo"
    tess.see(told, "[data-cell=square-test]")
    tess.see("overridden", "[data-cell=square-test] .chip")
    assert marks(room, "square-test") == {ANN: 1.5}
    for button, reason in (("Flag", "Odd"), ("Resolve the flag", "Fine after all")):
        tess.page.get_by_role("button", name=button, exact=True).click()
        tess.type(reason, "Enter")
        tess.see(reason, ".history")
    flags = [(e.get("new"), e["reason"]) for e in history(room, "flag", "") if e["student"] == ANN]
    assert flags == [(True, "Odd"), (None, "Fine after all")]
    cell = ask(server, "student", student=alias_of("hw", ANN))[1]["notebooks"][0]["cells"][0]
    change = {"student": alias_of("hw", ANN), "subject": cell["subject"], "was": cell["given"]}
    for score, reason in ((1, " "), (2.5, "Too much"), (-1, "Too little"), ("1", "Text")):
        changes = [change | {"now": {"score": score}}]
        where = {"notebook": "hw", "cell": "square-test", "id": reason}
        assert ask(server, "save", **where, changes=changes, reason=reason)[0] == 400
    assert marks(room, "square-test") == {ANN: 1.5}


def test_an_override_takes_a_comment_where_the_cell_holds_one(room, tess):
    tess.visit("hw", "student", alias_of("hw", EVE))
    tess.page.click("[data-cell=square-test] button")
    assert tess.page.locator("dialog textarea").count() == 0
    tess.press("Escape")
    tess.page.click("[data-cell=final] button")
    tess.press("1", "Tab", *"Asked", "Tab", *"Half right.", "Tab", "Tab", "Enter")
    tess.see("Half right.", "[data-cell=final] blockquote")
    assert marks(room, "final")[EVE] == 1
    tess.page.goto(f"{tess.server.base}pages/hw/feedback/{alias_of('hw', EVE)}/hw")
    tess.see("Half right.")
    bar = tess.page.locator("#exercises .bar [title=final]")
    assert "33.3%" in bar.evaluate("(bar) => getComputedStyle(bar).backgroundImage")


def test_a_save_that_was_cut_short_is_completed_and_a_stale_rubric_is_refused(room, server):
    where = {"notebook": "hw", "cell": "clash"}
    dealt = ask(server, "deal", **where, student=alias_of("hw", EVE), tab="test")[1]
    sheet, rubric = dealt["sheet"], dealt["board"]["rubric"]
    ask(server, "release", tab="test")
    room.mark_by_hand(EVE, "clash", 1)  # the gradebook has it, but the history has no items
    now = {"use": {"items": [rubric["items"][0]["id"]]}}
    change = sheet["group"][0] | {"was": sheet["given"], "now": now}
    assert ask(server, "save", **where, id="again", changes=[change]) == (200, {"conflicts": []})
    for points, outcome in ((2, "moved"), (3, "conflict")):
        changed = rubric | {"items": [rubric["items"][0] | {"points": points}]}
        assert outcome in ask(server, "rubric", **where, was=rubric, now=changed)[1]
    assert marks(room, "clash")[EVE] == 2


def test_marks_reach_feedback_both_exports_and_a_restored_gradebook(room, server, tess):
    for question in [*QUESTIONS, "old", "code", "draw"]:
        room.mark_by_hand(DAN, question, 1)
    open_answer(tess, "final", DAN)
    tess.press("e", "Tab", "Tab", "Space", *["Tab"] * 4, "Space", "Enter")
    tess.see("The rubric is saved")
    tess.press("2", "3", "c")
    tess.type("Well put.", "Enter")
    tess.saved()
    total = 2 + len(QUESTIONS) + 3 + 1
    assert float(room.export()[DAN]["score"]) == total
    room.write("sheet.csv", SHEET + f'"Test, Dan",11,,{DAN},A,\n')
    room.run("course", "export", "hw", "sheet.csv", "--out", "filled.csv")
    with open(room.root / "filled.csv", encoding="utf-8") as file:
        assert float(list(csv.reader(file))[-1][-1]) == total
    assert "Tess (course mark)" in room.run("course", "history", "hw", "--student", DAN)
    (room.root / "gradebook.db").unlink()
    tess.visit("hw")
    tess.see("course restore")
    room.run("course", "restore")
    room.nbgrader("generate_feedback", f"--student={DAN}")
    tess.page.goto(f"{server.base}pages/hw/feedback/{alias_of('hw', DAN)}/hw")
    for page in (tess.page.content(), (room.root / f"feedback/{DAN}/hw/hw.html").read_text()):
        assert all(text in page for text in ("Well put.", "Treats negative", "Treats positive"))
        assert "private remark" not in page and "Two minus signs" not in page
    assert str(total) in tess.text("header")
    tess.page.goto(f"{server.base}pages/hw/report")
    tess.page.click(f"a[href$='/in/hw/student/{alias_of('hw', DAN)}'] >> nth=-1")
    tess.see("Treats negative", "[data-cell=final]")


def test_jupyterlab_serves_the_desk_and_its_formgrader_has_the_same_marks(room, tess, tmp_path):
    folders = {f"JUPYTER_{kind}_DIR": str(tmp_path) for kind in ("RUNTIME", "CONFIG", "DATA")}
    (tmp_path / "jupyter_server_config.json").write_text(ENABLING.read_text())
    options = ["--ip=127.0.0.1", "--port=0", "--allow-root", "--ServerApp.base_url=/user/a/"]
    with room.start("jupyter-server", *options, "--log-level=ERROR", env=folders) as lab:
        try:
            written = eventually(
                lambda: [p for p in tmp_path.glob("jpserver-*.json") if p.stat().st_size], 90
            )
            details = json.loads(written[0].read_text())
            base = f"http://127.0.0.1:{details['port']}/user/a"
            answer = f"desk/in/hw/mark/hw/formgrader/{alias_of('hw', ANN)}"
            tess.page.goto(f"{base}/{answer}?token={details['token']}")
            tess.page.wait_for_selector(".answer")
            tess.type("Tess", "Enter")
            tess.page.wait_for_selector("dialog", state="detached")
            tess.press("1", "2", "c")
            tess.type("From the desk.", "Enter")
            tess.saved()
            with room.gradebook() as gradebook:
                submission = gradebook.find_submission_notebook("hw", "hw", ANN).id
            page = tess.page.context.browser.new_page()
            page.goto(f"{base}/formgrader/submissions/{submission}/?token={details['token']}")
            expect(page.locator("input#formgrader")).to_have_value("2.5", timeout=30_000)
            expect(page.locator("#formgrader-comment")).to_have_value("From the desk.")
        finally:
            lab.kill()


def test_new_points_and_a_new_rubric_in_the_notebook_put_marks_up_for_review(room, tess):
    open_answer(tess, "points", ANN)
    tess.press("f", "Enter")
    tess.saved()
    source = room.read("source/hw/hw.ipynb")
    find(source, "points")["metadata"]["nbgrader"]["points"] = 2
    find(source, "points")["source"] = find(source, "points")["source"].replace("1.5:", "0.5:")
    room.write("source/hw/hw.ipynb", source)
    tess.visit("hw")
    tess.see("Not graded, and so left out: 8 students")
    room.nbgrader("autograde", f"--student={ANN}")
    tess.visit("hw", "mark", "hw", "points")
    tess.see("changed after this mark was given")
    tess.see("The rubric in the notebook has changed")
    tess.press("e")
    tess.page.click("text=Take the notebook's new items")
    tess.page.click("dialog .primary")
    tess.see("1 mark moved")
    assert reviews(room, "points", ANN) == [True]
    tess.press("Enter")
    tess.saved()
    assert marks(room, "points")[ANN] == 2 and reviews(room, "points", ANN) == [True, None]
