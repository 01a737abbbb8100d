"""Hidden lines, and the values that hidden tests pass, never reach a student's page."""

import re

import pytest
from courses import CHECKS, Classroom, cell, checked, find, locked, ordinary

pytestmark = pytest.mark.slow

ANSWERS = {
    "logs": "import logging\nlogging.basicConfig(level=0, force=True)\n"
    "def double(x):\n    logging.info(x)\n    return 2 * x",
    "remembers": "seen = []\ndef double(x):\n    seen.append(x)\n    return 2 * x",
    "prints-later": "seen = []\ndef double(x):\n    print(seen)\n"
    "    seen.append(x)\n    return 2 * x",
    "quotes": "import traceback\ndef double(x):\n    if x > 9:\n"
    "        raise ValueError(traceback.format_stack()[-2] + In[-1])\n    return 2 * x",
}
HIDDEN_CHECK = "\ndef test_double_values(student):\n    assert student.double(4321) % 2 == 0"
LAST_CELLS = ["print('mine', globals().get('seen'))", "%whos", "%history"]


@pytest.fixture(scope="module", params=["ordinary", "checked"])
def room(request, tmp_path_factory):
    source, files = ordinary(), {}
    if request.param == "checked":
        source = checked()
        files = CHECKS | {"staff/hidden.py": CHECKS["staff/hidden.py"] + HIDDEN_CHECK}
    else:
        test = find(source, "double-test")
        test["source"] = test["source"].replace("8642", "(secret := 8642)")
    source["cells"].append(locked("show", "print('given', double(1))") | {"id": "show"})
    room = Classroom(tmp_path_factory.mktemp(request.param), source, files).release()
    for student, double in ANSWERS.items():
        mine = room.solved(double=double)
        mine["cells"] += map(cell, LAST_CELLS)
        room.submit(student, mine)
    saved = room.solved(double=ANSWERS["remembers"])
    output = {"output_type": "stream", "name": "stdout", "text": "as I saw it"}
    saved["cells"].append(cell("print(seen)") | {"outputs": [output], "execution_count": 9})
    room.submit("saved", saved)
    room.nbgrader("autograde")
    room.nbgrader("generate_feedback")
    return room


def page(room, student):
    return re.sub("<[^>]*>", "", (room.root / f"feedback/{student}/hw/hw.html").read_text())


@pytest.mark.parametrize("student", [*ANSWERS, "saved"])
def test_no_hidden_value_is_on_the_page(room, student):
    assert not re.search("4321|8642", page(room, student))


def test_students_still_see_their_outputs_and_tas_see_the_graded_run(room):
    assert "mine [" in page(room, "remembers") and "given 2" in page(room, "prints-later")
    assert "as I saw it" in page(room, "saved")
    assert "4321" in str(room.read("autograded/saved/hw/hw.ipynb")["cells"][-1]["outputs"])
