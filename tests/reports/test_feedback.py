"""The feedback pages, as `nbgrader generate_feedback` writes them and as a browser shows them."""

import html
import json
import re
from datetime import datetime

import msgspec
import pytest
from browsing import (
    HOSTILE,
    IMAGE,
    SCRIPT,
    SECRETS,
    SVG,
    browser,
    copy_of,
    feedback_of,
    graded_class,
)
from courses import Classroom, cell, find, graded, notebook, ordinary

from course_utils.checks.outcome import Outcome
from course_utils.model.results import Mark, Note, Result
from course_utils.reports.feedback import preview


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return graded_class(tmp_path_factory)


@pytest.fixture(scope="module")
def page():
    with browser() as page:
        yield page


def words(markup):
    """All of a page's text, folded or not."""
    return html.unescape(re.sub(r"<[^>]*>", "", markup.partition("<body>")[2]))


def summary(page, room, student):
    page.goto(feedback_of(room, student).as_uri())
    rows = page.locator("#exercises tbody tr").all_inner_texts()
    return page.inner_text("#score"), [" ".join(row.split()) for row in rows]


def test_it_opens_with_the_score_and_a_line_per_exercise(page, room):
    assert summary(page, room, "wrong") == (
        "2 / 19 so far",
        [
            "double Wrong 0 / 1",
            "square Wrong 0 / 2",
            "why Awaiting marking – / 3",
            "root Over a limit 0 / 4",
            "half Partly right 2 / 6",
            "count Awaiting marking – / 1",
            "draw Awaiting marking – / 2",
        ],
    )


def test_blank_and_not_graded_are_kept_apart(page, room):
    score, rows = summary(page, room, "blank")
    assert score == "0 / 19 so far" and "why Blank 0 / 3" in rows and "half Blank 0 / 6" in rows
    score, rows = summary(page, room, "pdf")
    assert score == "Not graded" and "double Not graded – / 1" in rows
    assert "is a PDF" in page.inner_text(".notice")


def test_lost_marks_are_explained_in_the_words_of_the_checks(page, room):
    page.goto(feedback_of(room, "wrong").as_uri())
    double, square = page.inner_text("#about-double"), page.inner_text("#about-square")
    assert "double is right at four" in double and "got -8, expected 8" in double
    assert "Hint: The sizes agree and the signs do not." in double
    assert "NameError" in square and "in square, line 2: return x * missing" in square
    assert "gave 2 of its 4 points" in page.inner_text("#about-half")


def test_links_within_a_page_lead_somewhere(room):
    for path in room.root.glob("feedback/*/hw/hw.html"):
        targets = set(re.findall(r'href="#([^"]*)"', markup := path.read_text()))
        assert targets <= set(re.findall(r' id="([^"]*)"', markup)), path


def test_no_page_shows_a_hidden_test_a_solution_or_a_rubric(room):
    for_staff = (room.root / "autograded/blank/hw/hw.ipynb").read_text()
    assert all(secret in for_staff for secret in SECRETS)
    for student in ("right", "wrong", "blank", "pdf"):
        shown = words(feedback_of(room, student).read_text())
        assert [secret for secret in SECRETS if secret in shown] == []
    assert "assert half(2) == 1" in words(feedback_of(room, "wrong").read_text())


def test_maths_and_figures_show_with_nothing_fetched(page, room):
    page.fetched.clear()
    page.goto(address := feedback_of(room, "right").as_uri())
    assert page.locator("#cell-why math msup").count() == 2
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1, 1, 1]
    assert page.fetched == [address]


@pytest.mark.parametrize("markup", [IMAGE, SCRIPT, SVG])
def test_the_policy_alone_stops_script_that_would_otherwise_run(page, room, tmp_path, markup):
    guarded = feedback_of(room, "right").read_text().replace("<main>", f"<main>{markup}")
    for name, text, runs in (("a", guarded, 0), ("b", guarded.replace("Security-Policy", ""), 1)):
        page.alarms.clear()
        (path := tmp_path / f"{name}.html").write_text(text)
        page.goto(path.as_uri())
        assert len(page.alarms) == runs


def test_a_students_script_is_inert_even_without_the_policy(page, room, tmp_path):
    markup = feedback_of(room, HOSTILE).read_text().replace("Security-Policy", "")
    (path := tmp_path / "page.html").write_text(markup)
    page.alarms.clear()
    page.goto(path.as_uri())
    assert page.alarms == []
    assert page.locator("script, [onerror], [onload], a[href^=javascript]").count() == 0
    assert HOSTILE in page.inner_text("header") and IMAGE in page.inner_text("#about-double")
    assert page.inner_text(".output b") == "Bold"
    assert page.locator("#cell-why img[src]").evaluate("image => image.naturalWidth") == 9


def test_a_narrow_screen_needs_no_sideways_scrolling(page, room):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(feedback_of(room, "wrong").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_code_that_lost_marks_is_with_the_explanation_on_a_phone(page, room):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(feedback_of(room, "wrong").as_uri())
    for exercise, line in (("double", "return -2 * x"), ("half", "return x // 2")):
        card = page.locator(f"#about-{exercise}")
        assert line in card.locator(".yours").inner_text() and card.bounding_box()["height"] < 800
    page.locator("#about-half").get_by_role("link", name="In the notebook").click()
    assert 0 <= round(page.locator("#cell-half").bounding_box()["y"]) < 800


def test_a_plain_rerun_is_current_and_keeps_to_the_chosen_student(page, room, tmp_path):
    room = copy_of(room, tmp_path)
    room.submit("wrong", room.solved())
    room.submit("wrong", "2030-01-01 12:00:00 UTC", "timestamp.txt")
    room.nbgrader("autograde", "--student", "wrong")
    for name, score in (("why", 2), ("count", 1), ("draw", 2)):
        room.mark_by_hand("wrong", name, score)
        room.mark_by_hand("right", name, score)
    room.mark_by_hand("wrong", "why", 2, "Say why $a^2 \\ge 0$.")
    room.nbgrader("generate_feedback", "--student", "wrong")
    assert summary(page, room, "right")[0] == "13 / 19 so far"
    assert summary(page, room, "wrong")[0] == "18 / 19"
    assert "Say why" in page.inner_text("#about-why") and page.locator(".comment math").count()

    with room.gradebook() as gradebook:
        gradebook.update_or_create_assignment("hw", duedate=datetime(2030, 1, 1, 10))
    room.nbgrader("generate_feedback")
    assert summary(page, room, "right")[0] == "18 / 19"
    assert summary(page, room, "wrong")[0] == "0 / 19"
    assert "2 hours late: a penalty of 18" in page.inner_text(".notice")


def test_of_two_notebooks_one_can_be_chosen_and_stocks_grading_is_refused(tmp_path):
    room = Classroom(tmp_path, ordinary(), {"second.ipynb": ordinary()}).release()
    room.submit("one", room.solved(double="def double(x):\n    return 2"))
    room.submit("one", room.solved("second"), "second.ipynb")
    room.nbgrader("autograde")
    room.nbgrader("generate_feedback", "--notebook", "hw")
    first = feedback_of(room, "one")
    assert [path.name for path in first.parent.iterdir()] == ["hw.html"]
    assert "comes to 13 / 20" in words(first.read_text())

    room.nbgrader("autograde", "--notebook", "hw", "--force", "--Grader.enabled=False")
    assert "4321" in find(room.read("autograded/one/hw/hw.ipynb"), "double-test")["source"]
    assert "nbgrader autograde hw" in room.nbgrader("generate_feedback", code=1)
    assert [path.name for path in first.parent.iterdir()] == ["second.html"]


def test_a_test_with_no_answer_cell_shows_the_code_above_it(tmp_path):
    source = notebook(cell("def f():\n    return 1"), graded("f-test", 1, "assert f() == 1"))
    room = Classroom(tmp_path, source).release()
    work = room.blank()
    work["cells"][0]["source"] = "def f():\n    return 77"
    room.submit("one", work)
    room.nbgrader("autograde")
    room.nbgrader("generate_feedback")
    cards = feedback_of(room, "one").read_text().partition('id="notebook"')[0]
    assert "return 77" in words(cards)


def test_a_preview_keeps_what_is_meant_for_staff_to_itself(room):
    result = msgspec.convert(room.result("wrong"), Result)
    result.problem, result.notes = "the check is at fault (SECRET)", [Note("flag", "SECRET")]
    broken = Outcome("It holds", "broken", "The check itself failed.", staff_detail="SECRET")
    result.marks[0] = Mark("double-test", "double", 1, None, "ungraded", [broken])
    result.marks[1].outcomes[0].staff_detail = "SECRET"
    result.marks[1].outcomes[0].hint = "Is `a<b`?"
    executed = json.dumps(room.read("autograded/wrong/hw/hw.ipynb")).encode()
    markup = preview("hw", executed, result)
    assert "SECRET" not in markup and "Is <code>a&lt;b</code>?" in markup
    assert "This is not a mark of zero" in markup and "x * missing" in words(markup)
