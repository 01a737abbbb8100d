"""The desk's parts that need no browser."""

import logging
import time
from types import SimpleNamespace

import pytest
from courses import ROOT, Classroom, ordinary
from hypothesis import given, settings
from hypothesis import strategies as st

from course_utils import server_extension
from course_utils.classroom.internals import open_course
from course_utils.desk.holds import SECONDS, holds
from course_utils.desk.questions import read_questions
from course_utils.desk.rubric_text import split_rubric

TEXTS = st.from_regex(r"[A-Za-z$][a-z0-9 :$*_.-]{0,20}[a-z.]", fullmatch=True)
ITEMS = st.lists(
    st.tuples(st.integers(-40, 40).map(lambda n: n / 4), TEXTS), min_size=1, max_size=9
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(ITEMS, st.booleans())
def test_a_rubric_is_read_as_it_was_written(entries, is_code):
    lines = ["**Rubric**", "", *(f"- {points:g}: {text}" for points, text in entries)]
    written = "\n".join(f"    # {line}" if is_code else line for line in lines)
    model, rubric = split_rubric(f"before()\n{written}\nafter()", is_code)
    assert model == "before()\nafter()"
    assert [(item.points, item.text) for item in rubric.items] == entries
    assert len({item.id for item in rubric.items}) == len(entries)
    assert not any(item.shown for item in rubric.items)


@pytest.mark.parametrize(
    ("rubric", "points"),
    [
        ("**Rubric**\n\n- 1 point: a\n- 2 points: b", [1, 2]),
        ("**Rubric**\n- 1: a\n- 1: b", [1, 1]),
        ("**Rubric.** 1: a. 1:\nb.", []),
        ("**Rubric**\n- 1: a\n- and b, for one more", []),
        ("**Rubric**\n- 1,5: a", []),
    ],
)
def test_a_rubric_in_another_form_stays_in_the_model_answer(rubric, points):
    model, read = split_rubric(f"Model.\n\n{rubric}")
    assert [item.points for item in read.items] == points
    assert model == ("Model." if points else f"Model.\n\n{rubric}")


def test_each_rubric_of_the_course_adds_up_to_its_points():
    course = open_course(ROOT)
    questions = [q for name in course.assignments() for q in read_questions(course, name)]
    assert sum(question.points for question in questions) == 15 * len(course.assignments())
    for question in questions:
        assert sum(item.points for item in question.rubric.items) == question.points
        assert question.prompt and question.model and "Rubric" not in question.model


def test_a_hold_lapses_when_its_tab_falls_silent(tmp_path, monkeypatch):
    def holder():
        with holds(tmp_path, "second", "TA-2", ["answer"]) as held:
            return held.other_holder("answer")

    with holds(tmp_path, "first", "TA-1", ["answer"]):
        pass
    assert holder() == "TA-1"
    later = time.time() + SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert holder() == ""


@pytest.mark.parametrize("is_a_course", [False, True])
def test_only_a_server_in_a_course_gets_the_desk(tmp_path, monkeypatch, is_a_course):
    if is_a_course:
        Classroom(tmp_path, ordinary())
    monkeypatch.chdir(tmp_path)
    added = []
    application = SimpleNamespace(
        settings={"base_url": "/"}, add_handlers=lambda *a: added.append(a)
    )
    server = SimpleNamespace(root_dir=tmp_path, web_app=application, log=logging, base_url="/")
    server_extension._load_jupyter_server_extension(server)
    assert bool(added) == is_a_course


@pytest.mark.parametrize(
    ("name", "said"), [("nope", "assignments are: hw"), ("hw", "no gradebook")]
)
def test_the_command_says_why_there_is_nothing_to_mark(tmp_path, name, said):
    assert said in Classroom(tmp_path, ordinary()).run("course", "mark", name, code=1)
