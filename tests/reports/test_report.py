"""`course report`, in a browser."""

import pytest
from browsing import HOSTILE, IMAGE, browser, copy_of, graded_class


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    room = graded_class(tmp_path_factory)
    room.run("course", "report", "hw")
    with browser() as page:
        yield page, (room.root / "reports/hw.html").as_uri()


@pytest.fixture
def page(opened):
    page, address = opened
    page.goto(address)
    return page


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def test_who_needs_attention_comes_first(page):
    assert page.locator("h2").first.inner_text() == "Who needs attention"
    assert texts(page, "#need-ungraded li") == ["hw.ipynb: it is a PDF, not a notebook pdf"]
    assert texts(page, "#need-limit a") == ["wrong"]
    assert texts(page, "#need-repair a") == ["scaled[3]", "scaled[5]"]
    assert texts(page, "#need-absent .who") == ["absent"]
    essays = page.locator("#need-awaiting li", has_text="why").locator("a").all_text_contents()
    assert essays == [HOSTILE, "right", "scaled[3]", "scaled[5]", "wrong"]


def test_the_distribution_leaves_out_work_that_has_no_mark(page):
    # The marks are 0, 2, 9, 9, 12 and 13, of 19.
    assert texts(page, ".facts dd") == ["7 / 8", "7.5 / 19", "9"]
    assert texts(page, ".histogram span") == ["1", "1", "", "", "2", "", "2", "", "", ""]


def test_pass_rates_by_check(page):
    rates = texts(page, ".rate > div")
    assert "double is right at four 50%" in rates
    assert "root is right at random points 33%" in rates
    assert "The tests of half-test pass 67%" in rates


def test_one_mistake_with_different_numbers_is_counted_as_one(page):
    first = page.locator("#mistakes tr").first
    assert first.locator(".count").inner_text() == "2"
    assert "… times the expected value" in first.inner_text()
    assert first.locator("a").all_text_contents() == ["scaled[3]", "scaled[5]"]
    assert "blank" not in texts(page, "#mistakes a")


def test_the_table_sorts_by_number(page):
    page.get_by_role("button", name="Score").click()
    ascending = ["–", "–", "0", "2", "9", "9", "12", "13"]
    assert texts(page, "#students td:last-child") == ascending
    page.get_by_role("button", name="Score").click()
    assert texts(page, "#students td:last-child") == ascending[::-1]


@pytest.mark.parametrize("student", ["scaled[3]", HOSTILE])
def test_a_row_links_to_the_feedback(page, student):
    page.locator("#students").get_by_role("link", name=student).click()
    assert student in page.inner_text("header:has(#score)")


def test_students_text_stays_text(page):
    assert page.alarms == [] and page.locator("img").count() == 0
    assert IMAGE in page.inner_text("#mistakes") and IMAGE in page.inner_text("#students")


def test_a_narrow_screen_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_before_grading_and_with_a_wrong_name(tmp_path_factory, tmp_path):
    room = copy_of(graded_class(tmp_path_factory), tmp_path)
    room.submit("one", room.solved())
    room.run("course", "report", "hw", "--to", "out/class.html")
    assert "not been autograded yet" in (tmp_path / "out/class.html").read_text()
    assert "The assignments are: hw" in room.run("course", "report", "wh", code=1)
