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

FIRST, SECOND, THIRD, FOURTH, FIFTH = list(ESSAYS)[:5]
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
        yield [Marker(page.context.browser, server, name) for name in ("TA-1", "TA-2")]


@pytest.fixture
def one(markers):
    yield markers[0]
    assert not markers[0].errors and not markers[0].alarms


@pytest.fixture
def two(markers):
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


def test_looking_changes_no_record_and_shows_no_name(room, server, one):
    records = [room.root / "gradebook.db", room.root / "gradebook-history.jsonl"]
    before, replies = [path.read_bytes() for path in records], []
    for who in (FIRST, "pdf-synthetic"):
        where = {"notebook": "hw", "cell": "keys", "student": alias_of("hw", who)}
        for name in ("overview", "question", "answers", "student", "notebook", "deal"):
            status, reply = ask(server, name, **where)
            assert status == 200 or (name == "notebook" and who != FIRST)
            replies.append(json.dumps(reply))
    assert reply["sheet"]["answer"] == [] and "it is a PDF" in reply["sheet"]["problem"]
    ask(server, "release")
    assert not any(word in "".join(replies) for word in ("synthetic", "Synthetica", '#\\"-'))
    one.visit("hw")
    assert "1 blank, 1 not graded" in one.text("main")
    one.press("n")
    one.see("Synthetica Test (a-synthetic)")
    one.press("n")
    one.see(f"Student {alias_of('hw', FIRST)[:6]}")
    assert [path.read_bytes() for path in records] == before


def test_every_text_box_takes_real_key_presses(one):
    def check_typing(text):
        one.press("ControlOrMeta+a", *text, "x", "Backspace")
        assert one.page.input_value(":focus") == text

    one.visit("hw")
    one.press("n")
    one.see("Synthetica")
    one.press("/", "Enter")
    assert one.page.url.endswith("/in/hw")
    check_typing("d-syn")
    one.press("Enter")
    one.see(FOURTH, "h1")
    one.press("n")
    one.see("Student ", "h1")
    for opener in ("[data-cell=keys] button", "button:text-is('Flag')", ".who"):
        one.page.click(opener)
        for box in one.page.locator("dialog :is(input, textarea)").all():
            box.focus()
            check_typing("no 1?")
        one.press("Escape")
        one.page.wait_for_selector("dialog", state="detached")
    open_answer(one, "apart", FIRST)
    for keys in (["a"], ["c"], ["i"], ["i", "Tab"]):
        one.press(*keys)
        check_typing("0.5")
        one.press("Escape")
        one.page.wait_for_selector("dialog", state="detached")


def test_full_marks_stay_within_the_points_when_the_rubric_changes(room, one):
    open_answer(one, "final", FIRST)
    one.press("e")
    one.page.fill("[aria-label=Points] >> nth=1", "0.5")
    one.press("Enter")
    one.see("The rubric is saved")
    one.press("f")
    assert one.page.input_value("fieldset input") == "1"
    one.press("u")
    one.see("is undone")
    assert one.text(".score") == "3 / 3" and one.page.input_value("fieldset input") == ""
    one.press("Enter")
    one.saved()
    assert marks(room, "final") == {FIRST: 3}


def test_a_question_is_marked_by_keyboard_alone(room, one):
    keys = {"Long": "123", "Twin": "0", "Signs": "2-", "Hostile": "1"}
    one.page.goto(one.server.base)
    one.see("Choose an assignment")
    one.loads.clear()
    one.press("1")
    one.see("answers to mark")
    one.press("Enter")
    one.answer()
    one.press("Enter")
    one.see("Give a mark first")
    one.see("Students see none of these items")
    one.press("e", "Tab", "Tab", "Space", *["Tab"] * 4, "Space", "Enter")
    one.see("0 marks moved")
    assert "Students see none" not in one.text(".items")
    seen = []
    while text := one.answer():
        seen.append(text.partition(".")[0])
        one.press(*keys[seen[-1]])
        if seen[-1] == "Long":
            assert one.page.locator(".answer p").count() == 3
            assert_all_is_in_view(one)
        if seen[-1] == "Twin":
            one.see("and 1 more with the same answer")
        if seen[-2:] == ["Signs", "Signs"]:
            one.press("c", "ArrowDown", "Enter")
        elif seen[-1] == "Signs":
            one.press("c")
            one.type("What of $x > 0$?")
            one.page.wait_for_selector(".preview math")
        one.press("Enter")
    assert sorted(seen) == ["Hostile", "Long", "Signs", "Signs", "Twin"]
    one.see("6 of 6", "header")
    one.saved()
    assert one.loads == []
    assert marks(room, "keys") == {FIRST: 3, SECOND: 0, THIRD: 0, FOURTH: 1, FIFTH: 1, HOSTILE: 1}
    assert {entry["who"] for entry in history(room, "mark", "keys")} == {"TA-1"}
    comments = {entry["student"]: entry["new"] for entry in history(room, "comment", "keys")}
    assert comments == {FOURTH: "What of $x > 0$?", FIFTH: "What of $x > 0$?"}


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


def test_two_tas_are_never_dealt_the_same_answer_even_from_two_servers(room, one, tmp_path):
    second = Server(room, tmp_path)
    try:
        three = Marker(one.page.context.browser, second, "TA-3")
        seen = {one: [], three: []}
        for marker in seen:
            marker.visit("hw", "mark", "hw", "pair")
        while len(marks(room, "pair")) < len(ESSAYS):
            for marker, key in ((one, "1"), (three, "2")):
                if text := marker.answer():
                    seen[marker].append(text)
                    marker.press(key, "Enter")
                    marker.saved()
        assert seen[one] and seen[three] and len({*seen[one], *seen[three]}) == 5
        assert len(seen[one] + seen[three]) == 5 and len(history(room, "mark", "pair")) == 6
        three.visit("hw", "mark", "hw", "keys")
        assert "Next question: clash" in three.text(".empty")  # "pair" is finished
        three.page.click(".empty button:has-text('All answers')")
        three.see("All answers", "h1")
        three.visit("hw")
        means = three.text("tr:has-text('pair')")
        assert "6 of 6" in means and "TA-1 1 (" in means and "TA-3 1.5 (" in means
        three.page.close()
    finally:
        second.stop()


def test_a_conflicting_save_overwrites_nothing_until_its_ta_decides(room, one, two):
    for student, choice, kept in ((FIRST, "Keep theirs", 1), (FOURTH, "Use mine", 1.5)):
        for marker in (one, two):
            marker.visit("hw")
        for marker in (one, two):
            open_answer(marker, "clash", student)
        two.see("TA-1 has this answer open too")
        one.press("1", "Enter")
        one.saved()
        two.press("2", "Enter")
        two.see("1 change not saved", "#trouble")
        assert marks(room, "clash")[student] == 1
        two.reload()
        two.press("r")
        assert two.text(".sides").split() == ["TA-1", "1", "You", "1.5"]
        two.page.click(f"text={choice}")
        two.saved()
        assert marks(room, "clash")[student] == kept


def test_a_dropped_connection_loses_no_mark_and_no_draft(room, one):
    open_answer(one, "drop", FIRST)
    one.press("2", "c")
    one.type("Half typed")
    one.reload()
    one.see("1.5", ".score")
    one.page.route("**/api/save", lambda route: route.abort())
    one.press("Enter")
    one.see("1 change not saved yet", "#trouble")
    one.reload()
    open_answer(one, "drop", FIRST)
    one.see("1 change not saved yet", "#trouble")
    one.see("1.5", ".score")
    assert marks(room, "drop") == {}
    one.page.route("**/api/save", lambda route: (route.fetch(), route.abort()))  # the reply is lost
    one.reload()
    while not marks(room, "drop"):
        one.page.wait_for_timeout(20)
    one.page.unroute_all(behavior="wait")
    one.reload()
    one.saved()
    assert [entry["new"] for entry in history(room, "mark", "drop")] == [1.5]
    assert [entry["new"] for entry in history(room, "comment", "drop")] == ["Half typed"]


def test_marks_given_while_the_server_is_dead_arrive_when_it_is_back(room, server, one):
    open_answer(one, "kill", FIRST)
    one.press("1", "Enter")
    one.saved()
    one.answer()
    server.stop()
    one.press("f", "Enter")
    one.see("cannot be reached", "#trouble")
    assert marks(room, "kill") == {FIRST: 1}
    server.start()
    one.saved()
    assert set(marks(room, "kill").values()) == {1, 3}
    while one.page.wait_for_selector(".answer, .empty button") and one.answer():
        one.press("f", "Enter")
    one.saved()
    assert marks(room, "kill") == dict.fromkeys(ESSAYS, 3) | {FIRST: 1}


def test_a_regrade_during_marking(room, one, two):
    open_answer(one, "regrade", FOURTH)
    one.press("1", "Enter")
    one.saved()
    open_answer(one, "regrade", FIFTH)
    for student in (FOURTH, FIFTH):
        work = room.read(f"submitted/{student}/hw/hw.ipynb")
        find(work, "regrade")["source"] = f"Rewritten by {student[0]}."
        room.submit(student, work)
    with FileLock(room.root / ".grading.lock"):  # as autograde holds it
        one.press("f", "Enter")
        one.see("is being graded again", "#trouble")
        open_answer(two, "regrade", FIRST)
        two.press("2", "Enter")
        two.saved()
        one.page.route("**/api/save", lambda route: route.abort())
        one.see("cannot be reached", "#trouble")  # so that the regrade gets there first
    room.nbgrader("autograde", "--student=[de]*")
    one.page.unroute_all(behavior="wait")
    one.see("You need to decide", "#trouble")
    assert marks(room, "regrade") == {FIRST: 1.5, FOURTH: 1}
    one.press("r")
    one.page.click("text=Mark it again")
    one.see("Rewritten by e", ".answer")
    open_answer(one, "regrade", FOURTH)
    one.see("changed after this mark was given")
    one.press("Enter")
    one.saved()
    assert reviews(room, "regrade", FOURTH) == [True, None]
    assert marks(room, "regrade") == {FIRST: 1.5, FOURTH: 1}


def test_nothing_is_served_or_saved_without_the_token_or_the_xsrf_header(server, one):
    feedback = f"pages/hw/feedback/{alias_of('hw', FIRST)}/hw"
    for path in ("", "in/hw", "pages/hw/report", feedback):
        assert "/login" in fetch(server.base + path)[1]
    flag = {"assignment": "hw", "notebook": "hw", "student": alias_of("hw", FIRST), "flagged": True}
    assert fetch(f"{server.base}api/flag", flag)[0] == 403
    assert fetch(f"{server.base}api/flag", flag, Authorization="token wrong")[0] == 403
    assert one.page.request.post(f"{server.base}api/flag", data=flag).status == 403
    assert not ask(server, "student", student=flag["student"])[1]["flagged"]
    for path in ("api/kernels", "api/contents", "files/gradebook.db", "terminals/1"):
        address = server.base.replace("desk/", path)
        assert fetch(address, Authorization=f"token {server.token}")[0] == 404


def test_script_in_answers_comments_items_and_ids_stays_text(room, one):
    open_answer(one, "script", HOSTILE)
    one.press("n")
    one.see(HOSTILE, ".label")
    assert IMAGE in one.text(".texts")
    one.press("i")
    one.type(IMAGE + SCRIPT, "Enter")
    one.see("0 marks moved")
    one.press("4", "x")
    one.type(IMAGE, "Enter")
    one.see("flagged", ".label")
    one.press("w")
    one.see("Hostile.", "dialog")
    one.press("Escape", "c")
    one.type(f"*Look* {IMAGE} {SCRIPT}")
    one.page.wait_for_selector(".preview .prose")
    one.press("Enter")
    one.answer()
    one.press("c")
    one.see(SCRIPT, ".offers")
    for screen in ([], ["answers", "hw", "script"], ["student", alias_of("hw", HOSTILE)]):
        one.visit("hw", *screen)
        one.see(HOSTILE)
        assert one.page.locator("main script, [onerror], a[href^=javascript]").count() == 0
    assert IMAGE in one.text(".history >> nth=0")
    one.press("n")
    # Even HTML that got past the filter could not run.
    with one.page.expect_console_message(lambda message: "inline event handler" in message.text):
        one.page.evaluate("(html) => document.body.insertAdjacentHTML('beforeend', html)", IMAGE)


def test_a_rubric_change_moves_its_marks_and_both_can_be_undone(room, one):
    for student, keys in ((FIRST, "12"), (SECOND, "2"), (FOURTH, "2")):
        open_answer(one, "edit", student)
        one.press(*keys, "Enter")
        one.saved()
    room.mark_by_hand(FOURTH, "edit", 2)  # as the formgrader does
    open_answer(one, "edit", FIFTH)
    one.press("1", "a")
    one.type("15", "Enter")
    one.see("must be from 0 to 3")
    one.page.fill("fieldset input", "0,25")
    one.press("Enter")
    one.saved()
    before = {FIRST: 2.5, SECOND: 1.5, THIRD: 1.5, FOURTH: 2, FIFTH: 1.25}
    assert marks(room, "edit") == before
    one.press("e")
    one.page.fill("[aria-label=Points] >> nth=1", "0.5")
    one.press("Enter")
    one.see("3 marks moved")
    assert marks(room, "edit") == before | {FIRST: 1.5, SECOND: 0.5, THIRD: 0.5}
    one.press("u")
    one.see("is undone")
    assert marks(room, "edit") == before
    one.press("u")
    one.see("surely", ".answer")
    one.saved()
    assert FIFTH not in marks(room, "edit") and "1.25" in one.text(".score")
    open_answer(one, "edit", FOURTH)
    one.see("from the formgrader")


def test_an_old_rubric_code_and_a_task_can_be_marked(room, one):
    open_answer(one, "old", FOURTH)
    assert "And an afterthought." in one.answer() and "1: one thing" in one.text(".model")
    one.press("2", "Enter")
    one.saved()
    assert marks(room, "old") == {FOURTH: 2}
    open_answer(one, "code", FIRST)
    assert one.answer().split()[-1] == "six"
    one.see("and 4 more with the same answer")  # the second code is the same, but not its output
    one.press("1", "Enter")
    assert one.answer().split()[-1] == "seven"
    one.saved()
    assert marks(room, "code") == {who: 0.5 for who in ESSAYS if who != SECOND}
    open_answer(one, "draw", FOURTH)
    assert one.answer() == "My drawing, number 3." and one.text(".question") == "Draw it."
    one.press("1", "Enter")
    one.saved()
    assert marks(room, "draw") == {FOURTH: 2}


def test_an_answer_can_be_skipped_and_identical_ones_marked_apart(room, one):
    open_answer(one, "apart", SECOND)
    one.press("s", "1", "Enter")
    while not one.answer().startswith("Twin"):
        one.press("ArrowRight")
    one.press("2", "Enter")
    while one.answer():
        one.press("ArrowRight")
    one.saved()
    assert marks(room, "apart") == {SECOND: 1, THIRD: 1.5}
    one.see("Return to the 4 that you skipped")
    one.press("Enter")
    one.page.wait_for_selector(".answer")


def test_an_override_takes_a_reason_and_a_flag_is_resolved(room, server, one):
    one.visit("hw", "student", alias_of("hw", FIRST))
    one.page.click("[data-cell=square-test] button")
    one.press("9", "Tab", "Enter")
    one.see("Give a number from 0 to 2", ".field:has(:focus):has-text('Mark') + .problem")
    one.type("1,5", "Enter")
    one.see("An override needs a reason", ".field:has(:focus):has-text('Reason') + .problem")
    one.type("Only a typo", "Enter")
    told = "TA-1 overrode the automatic mark (now 0) with 1.5. Reason: Only a typo"
    one.see(told, "[data-cell=square-test]")
    one.see("overridden", "[data-cell=square-test] .chip")
    assert marks(room, "square-test") == {FIRST: 1.5}
    for button, reason in (("Flag", "Odd"), ("Resolve the flag", "Fine after all")):
        one.page.get_by_role("button", name=button, exact=True).click()
        one.type(reason, "Enter")
        one.see(reason, ".history")
    flags = [
        (e.get("new"), e["reason"]) for e in history(room, "flag", "") if e["student"] == FIRST
    ]
    assert flags == [(True, "Odd"), (None, "Fine after all")]
    cell = ask(server, "student", student=alias_of("hw", FIRST))[1]["notebooks"][0]["cells"][0]
    change = {"student": alias_of("hw", FIRST), "subject": cell["subject"], "was": cell["given"]}
    for score, reason in ((1, " "), (2.5, "Too much"), (-1, "Too little"), ("1", "Text")):
        changes = [change | {"now": {"score": score}}]
        where = {"notebook": "hw", "cell": "square-test", "id": reason}
        assert ask(server, "save", **where, changes=changes, reason=reason)[0] == 400
    assert marks(room, "square-test") == {FIRST: 1.5}


def test_an_override_takes_a_comment_where_the_cell_holds_one(room, one):
    one.visit("hw", "student", alias_of("hw", FIFTH))
    one.page.click("[data-cell=square-test] button")
    assert one.page.locator("dialog textarea").count() == 0
    one.press("Escape")
    one.page.click("[data-cell=final] button")
    one.press("1", "Tab", *"Asked", "Tab", *"Half right.", "Tab", "Tab", "Enter")
    one.see("Half right.", "[data-cell=final] blockquote")
    assert marks(room, "final")[FIFTH] == 1
    one.page.goto(f"{one.server.base}pages/hw/feedback/{alias_of('hw', FIFTH)}/hw")
    one.see("Half right.")
    bar = one.page.locator("#exercises .bar [title=final]")
    assert "33.3%" in bar.evaluate("(bar) => getComputedStyle(bar).backgroundImage")


def test_a_save_that_was_cut_short_is_completed_and_a_stale_rubric_is_refused(room, server):
    where = {"notebook": "hw", "cell": "clash"}
    dealt = ask(server, "deal", **where, student=alias_of("hw", FIFTH), tab="test")[1]
    sheet, rubric = dealt["sheet"], dealt["board"]["rubric"]
    ask(server, "release", tab="test")
    room.mark_by_hand(FIFTH, "clash", 1)  # the gradebook has it, but the history has no items
    now = {"use": {"items": [rubric["items"][0]["id"]]}}
    change = sheet["group"][0] | {"was": sheet["given"], "now": now}
    assert ask(server, "save", **where, id="again", changes=[change]) == (200, {"conflicts": []})
    for points, outcome in ((2, "moved"), (3, "conflict")):
        changed = rubric | {"items": [rubric["items"][0] | {"points": points}]}
        assert outcome in ask(server, "rubric", **where, was=rubric, now=changed)[1]
    assert marks(room, "clash")[FIFTH] == 2


def test_marks_reach_feedback_both_exports_and_a_restored_gradebook(room, server, one):
    for question in [*QUESTIONS, "old", "code", "draw"]:
        room.mark_by_hand(FOURTH, question, 1)
    open_answer(one, "final", FOURTH)
    one.press("e", "Tab", "Tab", "Space", *["Tab"] * 4, "Space", "Enter")
    one.see("The rubric is saved")
    one.press("2", "3", "c")
    one.type("Well put.", "Enter")
    one.saved()
    total = 2 + len(QUESTIONS) + 3 + 1
    assert float(room.export()[FOURTH]["score"]) == total
    room.write("sheet.csv", SHEET + f'"Synthetic, D",11,,{FOURTH},A,\n')
    room.run("course", "export", "hw", "sheet.csv", "--out", "filled.csv")
    with open(room.root / "filled.csv", encoding="utf-8") as file:
        assert float(list(csv.reader(file))[-1][-1]) == total
    assert "TA-1 (course mark)" in room.run("course", "history", "hw", "--student", FOURTH)
    (room.root / "gradebook.db").unlink()
    one.visit("hw")
    one.see("course restore")
    room.run("course", "restore")
    room.nbgrader("generate_feedback", f"--student={FOURTH}")
    one.page.goto(f"{server.base}pages/hw/feedback/{alias_of('hw', FOURTH)}/hw")
    for page in (one.page.content(), (room.root / f"feedback/{FOURTH}/hw/hw.html").read_text()):
        assert all(text in page for text in ("Well put.", "Treats negative", "Treats positive"))
        assert "private remark" not in page and "Two minus signs" not in page
    assert str(total) in one.text("header")
    one.page.goto(f"{server.base}pages/hw/report")
    one.page.click(f"a[href$='/in/hw/student/{alias_of('hw', FOURTH)}'] >> nth=-1")
    one.see("Treats negative", "[data-cell=final]")


def test_jupyterlab_serves_the_desk_and_its_formgrader_has_the_same_marks(room, one, tmp_path):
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
            answer = f"desk/in/hw/mark/hw/formgrader/{alias_of('hw', FIRST)}"
            one.page.goto(f"{base}/{answer}?token={details['token']}")
            one.page.wait_for_selector(".answer")
            one.type("TA-1", "Enter")
            one.page.wait_for_selector("dialog", state="detached")
            one.press("1", "2", "c")
            one.type("From the desk.", "Enter")
            one.saved()
            with room.gradebook() as gradebook:
                submission = gradebook.find_submission_notebook("hw", "hw", FIRST).id
            page = one.page.context.browser.new_page()
            page.goto(f"{base}/formgrader/submissions/{submission}/?token={details['token']}")
            expect(page.locator("input#formgrader")).to_have_value("2.5", timeout=30_000)
            expect(page.locator("#formgrader-comment")).to_have_value("From the desk.")
        finally:
            lab.kill()


def test_new_points_and_a_new_rubric_in_the_notebook_put_marks_up_for_review(room, one):
    open_answer(one, "points", FIRST)
    one.press("f", "Enter")
    one.saved()
    source = room.read("source/hw/hw.ipynb")
    find(source, "points")["metadata"]["nbgrader"]["points"] = 2
    find(source, "points")["source"] = find(source, "points")["source"].replace("1.5:", "0.5:")
    room.write("source/hw/hw.ipynb", source)
    one.visit("hw")
    one.see("Not graded, and so left out: 8 students")
    room.nbgrader("autograde", f"--student={FIRST}")
    one.visit("hw", "mark", "hw", "points")
    one.see("changed after this mark was given")
    one.see("The rubric in the notebook has changed")
    one.press("e")
    one.page.click("text=Take the notebook's new items")
    one.page.click("dialog .primary")
    one.see("1 mark moved")
    assert reviews(room, "points", FIRST) == [True]
    one.press("Enter")
    one.saved()
    assert marks(room, "points")[FIRST] == 2 and reviews(room, "points", FIRST) == [True, None]
