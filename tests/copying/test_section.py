"""The report's section on copying, for an ordinary nbgrader assignment."""

import json

import pytest
from browsing import ALARM, IMAGE, SCRIPT, browser, copy_of
from courses import Classroom, cell, find, notebook, ordinary

from course_utils.classroom import work
from course_utils.classroom.internals import open_course
from course_utils.copying import section
from course_utils.copying.section import copying_section, find_copies

pytestmark = pytest.mark.slow

ESSAY = (
    "Picture a debt of three coins being cancelled three times over: you end up nine coins richer. "
    "Flipping the number line twice likewise leaves every pebble on the side where it started."
)
REWORDED = ESSAY.replace("Picture", "Imagine").replace("likewise", "also") + f" {SCRIPT}{IMAGE}"
NEWTON = """
def newton(target, rounds=40):
    guess = max(target / 7, 0.125)
    history = [guess]
    while len(history) < rounds and abs(guess * guess - target) > 1e-13 * target:
        guess = 0.5 * (guess + target / guess)
        history.append(round(guess, 14))
        if history.count(history[-1]) > 3:
            break
    return sorted(history[-3:])[len(history[-3:]) // 2]
"""
RENAMED = NEWTON.replace("guess", "g").replace("target", "t").replace("history", "seen")
HOSTILE_ID = f"<img src=x onerror={ALARM}>"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Six students whose code is all the same, since it is short and right."""
    room = Classroom(tmp_path_factory.mktemp("section"), ordinary()).release()
    for number in range(6):
        room.submit(f"honest-{number}", room.solved(why=f"Signs cancel, says student {number}."))
    return room


@pytest.fixture
def room(released, tmp_path):
    return copy_of(released, tmp_path / "course")


def with_cell(room, source):
    nb = room.solved()
    nb["cells"].insert(2, cell(source))
    return nb


def search(room):
    return find_copies(open_course(room.root), "hw")


def pairs(room):
    return [pair[:2] for pair in search(room).pairs]


def html(room):
    return copying_section(open_course(room.root), "hw")


def test_pairs_are_shown_side_by_side_lit_and_inert(room):
    room.submit("a", room.solved(why=ESSAY))
    room.submit(HOSTILE_ID, room.solved(why=REWORDED))
    room.submit("c", with_cell(room, NEWTON))
    room.submit("d", room.solved(root=RENAMED + f"# {SCRIPT}\nroot = newton", why=""))
    room.write("page.html", f'<meta charset="utf-8">{html(room)}')  # no policy to stop a script
    with browser() as page:
        page.goto((room.root / "page.html").as_uri())
        assert page.locator("summary.pair").count() == 2
        prose = page.locator("details", has_text=f"{HOSTILE_ID} and a")
        code = page.locator("details", has_text="c and d")
        for pair in (prose, code):
            pair.locator("summary").click()
        left, right = prose.locator(".prose").all()
        assert left.bounding_box()["y"] == right.bounding_box()["y"]
        assert left.inner_text() == REWORDED
        lit = " ".join(right.locator("mark").all_inner_texts())
        assert "a debt of three coins" in lit and "likewise" not in lit
        assert "        g = 0.5 * (g + t / g)" in code.locator(".same").all_inner_texts()
        assert code.locator(".whose").all_inner_texts() == ["c · cell 3", "d · root"]
        assert not page.alarms and not page.locator("img, script").count()


def test_work_is_found_wherever_it_was_put(room):
    room.submit("a", room.solved())
    room.submit("a", "\ufeff" + NEWTON.replace("\n", "\r\n"), "helpers.py")
    stripped = with_cell(room, RENAMED)
    for node in stripped["cells"]:
        node["metadata"] = {}
        node.pop("id", None)
    room.submit("b", stripped, "Copy of hw.ipynb")
    assert pairs(room) == [("a", "b")]


@pytest.mark.parametrize(
    "text",
    [
        NEWTON.replace("=", "<-").replace(":\n", " {\n"),
        "想象一笔三枚硬币的债务被取消了三次，你最后就多了九枚。把数轴翻转两遍，每颗石子都回到原来的一边。",
    ],
)
def test_other_languages_are_compared_by_their_words(room, text):
    for student in "ab":
        room.submit(student, with_cell(room, text))
    assert pairs(room) == [("a", "b")]


def test_what_came_from_the_instructor_is_no_evidence(room):
    room.write("source/hw/given.py", NEWTON)
    earlier_release = room.solved()
    earlier_release["cells"][0]["source"] += ESSAY
    find(earlier_release, "setup")["source"] += f"\n# {ESSAY}"
    earlier_release["cells"].append(cell(NEWTON))
    for student in "ab":
        room.submit(student, earlier_release)
        room.submit(student, f"# {ESSAY}", "given.py")
        room.submit(student, notebook(cell(f"# {ESSAY}")), "lecture.ipynb")
    assert "No two of the 8 students" in html(room)


def test_work_that_is_not_compared_is_named(room):
    room.submit("cut", json.dumps(room.solved())[:99])
    room.submit("pdf", "%PDF", "hw.pdf")
    room.submit("a", room.solved(why=f"{ESSAY} ![](data:image/png;base64,{'A' * 200_000})"))
    room.submit("b", room.solved(why=ESSAY, root=f"data = {list(range(30_000))}"))
    findings = search(room)
    assert [pair[:2] for pair in findings.pairs] == [("a", "b")]
    assert findings.left_out.keys() == {"b", "cut", "pdf"}
    for reason in ("root: the work is over 100,000", "cut short", "no notebook was handed in"):
        assert reason in html(room)


def test_weaker_pairs_are_named_and_then_counted(room, monkeypatch):
    monkeypatch.setattr(section, "MOST_SHOWN", 1)
    monkeypatch.setattr(section, "MOST_NAMED", 1)
    for student in "abc":
        room.submit(student, room.solved(why=ESSAY))
    shown = copying_section(open_course(room.root), "hw", lambda student: f"/work/{student}")
    assert shown.count('class="sides"') == 1
    assert '<li><a href="/work/a"><bdi>a</bdi></a> and <a href="/work/c">' in shown
    assert "and 1 more" in shown


def test_a_search_is_repeated_only_when_the_files_change(room, monkeypatch):
    monkeypatch.setattr(work, "_CLOCK_TICK_NS", 0)
    room.submit("a", room.solved(why=ESSAY))
    assert "No two" in html(room)
    with monkeypatch.context() as patch:
        patch.delattr(section, "find_copies")
        assert "No two" in html(room)
    room.submit("honest-0", room.solved(why=ESSAY))
    assert "1 pair among 7" in html(room)
    room.write("source/hw/given.py", f"# {ESSAY}")
    assert "No two" in html(room)


def test_a_course_with_nothing_to_compare_says_why(tmp_path):
    room = Classroom(tmp_path, ordinary())
    assert "nothing to compare" in html(room)
    room.write("source/hw/hw.ipynb", "{")
    assert "could not be compared" in html(room)


def test_the_report_lists_a_pair_and_their_marks_and_feedback_know_nothing(tmp_path):
    room = Classroom(tmp_path, ordinary()).release()
    for student in ("first-student", "second-student"):
        room.submit(student, room.solved(why=ESSAY, root=f"{NEWTON}root = math.sqrt"))
    room.nbgrader("autograde")
    room.run("course", "report", "hw")
    room.nbgrader("generate_feedback")
    assert "1 pair among 2 students" in (room.root / "reports/hw.html").read_text()
    feedback = (room.root / "feedback/first-student/hw/hw.html").read_text()
    assert "three coins" in feedback
    assert "second-student" not in feedback and 'id="copying"' not in feedback
    assert room.totals() == {"first-student": 7, "second-student": 7}
