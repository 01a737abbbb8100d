"""Headless Chromium, and one graded class that the tests of pages share."""

import base64
import functools
import shutil
from contextlib import contextmanager

import pytest
from courses import (
    CHECKS,
    Classroom,
    answer,
    cell,
    checked,
    find,
    graded,
    hidden,
    position,
    task,
    text,
)
from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
ALARM = "console.log(7777)"
IMAGE = f"<img src=x onerror='{ALARM}'>"
SCRIPT = f"<script>{ALARM}</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="{ALARM}"></svg>'
GIF = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
# It breaks out of a script's string, an attribute and an element, and of an address with #.
HOSTILE = f'#"-{ALARM}-">{IMAGE}'
SECRETS = ["4321", "product of two negative", "one point per diagram", "sum(range(x))", "_values"]


@contextmanager
def browser():
    """A page that reaches only files and this machine. `page.alarms` lists script that ran."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=FLAGS).new_page()
        page.set_default_timeout(60_000)
        page.alarms, page.fetched, page.errors = [], [], []
        page.on("console", lambda m: m.text == "7777" and page.alarms.append(page.url))
        page.on("request", lambda request: page.fetched.append(request.url))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.route(
            lambda url: not url.startswith(("file:", "http://127.0.0.1:")), lambda r: r.abort()
        )
        yield page


def assignment():
    """Checks worth 7, an essay worth 3, then ordinary nbgrader cells worth 2 + 4 + 1 + 2."""
    nb = checked(cell_seconds=1)
    solution = "def {}(x):\n    ### BEGIN SOLUTION\n    return {}\n    ### END SOLUTION"
    scheme = "=== BEGIN MARK SCHEME ===\none point per diagram\n=== END MARK SCHEME ==="
    more = [
        answer("half", solution.format("half", "x / 2")),
        graded("half-test", 2, hidden("assert half(2) == 1", "y = half(4321)\nassert y % 1 > 0")),
        graded("half-share", 4, "sum(half(x) == x / 2 for x in range(4))"),
        cell(
            solution.format("count", "sum(range(x))"), "count", points=1, grade=True, solution=True
        ),
        task("draw", 2, f"Draw it.\n\n{scheme}"),
    ]
    nb["cells"] += [node | {"id": f"more-{number}"} for number, node in enumerate(more)]
    return nb


def _hostile(room):
    nb = room.solved(
        why=f"Mine. {SCRIPT} {IMAGE} [a](javascript:{ALARM}) [b](own.html) ![](attachment:a.svg)",
        double=f"def double(x):\n    raise ValueError({IMAGE + SCRIPT!r})",
    )
    encoded = base64.b64encode(SVG.encode()).decode()
    find(nb, "why")["attachments"] = {"a.svg": {"image/svg+xml": encoded}}
    outputs = {
        "text/html": f"<b>Bold</b>{IMAGE}{SCRIPT}",
        "text/markdown": IMAGE,
        "text/latex": IMAGE,
        "image/svg+xml": SVG,
        "image/png": f'">{IMAGE}',
        "application/javascript": ALARM,
    }
    show = f"for pair in {outputs!r}.items():\n    display(dict([pair]), raw=True)"
    nb["cells"] += [
        cell(f"{show}\nprint({IMAGE!r})\nraise OSError({IMAGE!r})"),
        cell(IMAGE, kind="raw"),
    ]
    return nb


@functools.cache
def _graded_class(base):
    config = f"""
        c.Exchange.root = {str(base)!r}
        c.LateSubmissionPlugin.penalty_method = "zero"
    """
    room = Classroom(base / "graded-class", assignment(), CHECKS, config).release()
    mine = {"count": "def count(x):\n    return x * (x - 1) // 2"}
    right = room.solved(**mine, why="As $(-a)^2 = a^2$. ![](attachment:dot.gif) ![](dot.gif)")
    find(right, "why")["attachments"] = {"dot.gif": {"image/gif": GIF}}
    figure = cell(f"display({{'image/gif': {GIF!r}}}, raw=True)")
    right["cells"][position(right, "why") : position(right, "why")] = [text("A figure:"), figure]
    room.submit("right", right)
    room.submit("right", base64.b64decode(GIF), "dot.gif")
    wrong = {
        "double": "def double(x):\n    return -2 * x",
        "square": "def square(x):\n    return x * missing",
        "root": "def root(x):\n    while True:\n        pass",
        "half": "def half(x):\n    return x // 2",
    }
    room.submit("wrong", room.solved(**mine, **wrong))
    for factor in (3, 5):
        scaled = room.solved(**mine, root=f"def root(x):\n    return {factor} * math.sqrt(x)")
        room.submit(f"scaled[{factor}]", scaled, "hw (1).ipynb")
    room.submit("blank", room.blank())
    room.submit("pdf", b"%PDF-1.4")
    room.submit(HOSTILE, _hostile(room))
    room.submit(HOSTILE, SCRIPT, "own.html")
    room.nbgrader("autograde", code=1)
    with room.gradebook() as gradebook:
        gradebook.update_or_create_student("right", first_name="Student Á.", last_name="One")
        gradebook.add_student("absent", first_name=IMAGE, last_name=IMAGE)
    room.nbgrader("generate_feedback")
    return room


def graded_class(tmp_path_factory):
    """With its feedback generated. Tests that change it take a `copy_of` it."""
    return _graded_class(tmp_path_factory.getbasetemp())


def copy_of(room, folder):
    copy = Classroom(folder, {})
    shutil.copytree(room.root, folder, dirs_exist_ok=True)
    return copy


def feedback_of(room, student):
    return room.root / "feedback" / student / room.name / f"{room.name}.html"
