"""Right work, damaged on the way."""

import copy
import json
import random

import edits
import nbformat
import pytest
from courses import (
    CHECKS,
    Classroom,
    answer,
    cell,
    checked,
    essay,
    find,
    graded,
    notebook,
    ordinary,
    position,
)
from nbgrader import nbgraderformat

SQUARE = "def square(x):\n    return x * x"
WRONG = "def square(x):\n    return x + x"
DAMAGE = {}


def damage(function):
    DAMAGE[function.__name__] = function


def insert_after(nb, name, *nodes):
    at = position(nb, name) + 1
    nb["cells"][at:at] = nodes


def take(nb, name):
    return nb["cells"].pop(position(nb, name))


@damage
def copied_cells(nb, blank):
    for name in ("square", "square-test", "why", "setup"):
        insert_after(nb, name, copy.deepcopy(find(nb, name)))


@damage
def blank_copy_below_the_answer(nb, blank):
    insert_after(nb, "square", find(blank, "square"))


@damage
def split_answer(nb, blank):
    second = copy.deepcopy(find(nb, "square")) | {"source": "square = lambda x: power(x, 2)"}
    find(nb, "square")["source"] = "def power(x, n):\n    return x**n"
    insert_after(nb, "square-test", second)


@damage
def split_answer_without_metadata(nb, blank):
    find(nb, "square")["source"] = "def power(x, n):\n    return x**n"
    insert_after(nb, "square", cell("square = lambda x: power(x, 2)"))


@damage
def split_essay(nb, blank):
    insert_after(nb, "why", copy.deepcopy(find(nb, "why")) | {"source": "And a second part."})


@damage
def noisy(nb, blank):
    find(nb, "square")["source"] = (
        "import logging, warnings\nfrom tqdm.auto import tqdm\ndef square(x):\n"
        "    warnings.warn('w'); logging.error('e'); print('p')\n"
        "    return [x * x for _ in tqdm(range(3))][0]"
    )


@damage
def no_metadata(nb, blank):
    edits.lose_metadata(nb["cells"], None)


@damage
def no_metadata_or_ids(nb, blank):
    edits.lose_metadata(nb["cells"], None)
    edits.lose_ids(nb["cells"], None)


@damage
def renumbered_ids(nb, blank):
    nb["cells"].insert(0, cell("x = 1"))
    for number, node in enumerate(nb["cells"]):
        node |= {"id": str(number), "metadata": {}}


@damage
def deleted_locked_cells(nb, blank):
    take(nb, "setup"), take(nb, "root-test")


@damage
def import_added_to_a_locked_cell(nb, blank):
    find(nb, "setup")["source"] = "from google.colab import drive\nimport operator\nTWO = 2"
    find(nb, "double")["source"] = "def double(x):\n    return operator.mul(TWO, x)"


@damage
def moved_below_its_tests_with_a_helper(nb, blank):
    moved = take(nb, "double") | {"source": "double = times(2)"}
    nb["cells"] += [cell("def times(n):\n    return lambda x: n * x"), moved]


@damage
def helper_below_the_tests(nb, blank):
    find(nb, "double")["source"] = "def double(x):\n    return times(2, x)"
    nb["cells"] += [cell("from operator import mul"), cell("times = lambda a, b: mul(a, b)")]


@damage
def answer_typed_in_its_test_cell(nb, blank):
    find(nb, "square")["source"] = find(blank, "square")["source"]
    find(nb, "square-test")["source"] = f"{SQUARE}\n{find(nb, 'square-test')['source']}"


@damage
def copy_of_an_answer_reused_for_the_next(nb, blank):
    find(nb, "square")["source"] = find(blank, "square")["source"]
    insert_after(nb, "square", copy.deepcopy(find(nb, "double")) | {"source": SQUARE})


@damage
def table_built_in_a_locked_cell(nb, blank):
    find(nb, "setup")["source"] += "\nsettings = {}\nsettings['factor'] = 2"
    find(nb, "double")["source"] = (
        "def double(x):\n    breakpoint()\n    return settings['factor'] * x"
    )


@damage
def reversed_order(nb, blank):
    nb["cells"].reverse()


@damage
def swapped_answers_that_share_a_helper(nb, blank):
    first = take(nb, "square") | {"source": "square = lambda x: mul(x, x)"}
    find(nb, "double")["source"] = "double = lambda x: mul(2, x)"
    insert_after(nb, "setup", cell("from operator import mul"), first)


@damage
def retyped_below(nb, blank):
    find(nb, "square")["source"] = find(blank, "square")["source"]
    nb["cells"].append(cell(SQUARE))


@damage
def retyped_above(nb, blank):
    find(nb, "square")["source"] = find(blank, "square")["source"]
    insert_after(nb, "setup", cell(SQUARE))


@damage
def two_answers_in_one_cell(nb, blank):
    find(nb, "square")["source"] = find(blank, "square")["source"]
    find(nb, "double")["source"] += "\n" + SQUARE


@damage
def essay_retyped(nb, blank):
    find(nb, "why")["source"] = find(blank, "why")["source"]
    insert_after(nb, "why", cell("My own explanation.", kind="markdown"))


@damage
def answer_turned_into_markdown(nb, blank):
    find(nb, "square")["cell_type"] = "markdown"


@damage
def name_reused_later(nb, blank):
    nb["cells"].append(cell("square = 5"))


@damage
def colab(nb, blank):
    lines = ("!pip install nothing-of-this-name", "%matplotlib notebook", "input()", "%no_magic")
    insert_after(nb, "setup", *map(cell, (*lines, "from google.colab import drive")))
    for node in nb["cells"]:
        user = {"user": {"displayName": "Synthetic Account"}}
        node["metadata"] = {"id": node.pop("id", "new"), "executionInfo": user}


@damage
def incomplete_kernelspec(nb, blank):
    nb["metadata"] = {"kernelspec": {"name": "conda-env-mine"}}


@damage
def crlf_and_byte_order_mark(nb, blank):
    edits.use_crlf(nb["cells"], None)
    return json.dumps(nb, indent=1).replace("\n", "\r\n").encode("utf-8-sig")


@damage
def format_3(nb, blank):
    for node in nb["cells"]:
        del node["id"]
        if node["cell_type"] == "code":
            node["input"] = node.pop("source").splitlines(keepends=True)
    return {"nbformat": 3, "worksheets": [{"cells": nb["cells"]}]}


UNREADABLE = {
    "truncated": (lambda nb: json.dumps(nb)[:-40], "cut short"),
    "pdf": (lambda nb: b"%PDF-1.7\n\xff", "PDF"),
    "empty": (lambda nb: b"", "empty"),
    "other": (lambda nb: nb | {"cells": [cell("print('another course')")]}, "none of its cells"),
    "nested": (lambda nb: "[" * 100_000, "nesting"),
    "many-cells": (lambda nb: nb | {"cells": [cell("1")] * 2_001}, "2,000 cells"),
    "many-values": (lambda nb: "[" + "[]," * 2_000_000 + "1]", "JSON values"),
    "long-code": (lambda nb: nb | {"cells": [cell("1+" * 1_100_000)]}, "characters of code"),
}
NAMES = ["hw (1).ipynb", "HW.IPYNB", "hw.ipynb.txt", "my folder/hw.ipynb"]


@pytest.fixture(scope="module", params=["ordinary", "checked"])
def room(request, tmp_path_factory):
    source = (checked(), CHECKS) if request.param == "checked" else (ordinary(),)
    room = Classroom(tmp_path_factory.mktemp(request.param), *source).release()
    for name, edit in DAMAGE.items():
        for kind, nb in (("right", room.solved()), ("wrong", room.solved(root="root = abs"))):
            room.submit(f"{kind}-{name}", edit(nb, room.blank()) or nb)
    for name, (make, _) in UNREADABLE.items():
        room.submit(name, make(room.solved()))
    for number, name in enumerate(NAMES):
        room.submit(f"named-{number}", room.solved(), name)
    for student, original in (("beside-blank", room.blank()), ("two", room.solved(square=WRONG))):
        room.submit(student, original)
        room.submit(student, room.solved(), "final.ipynb")
    room.submit("broken-beside-blank", room.blank())
    room.submit("broken-beside-blank", "{", "final.ipynb")
    room.submit("only-pdf", b"%PDF-1.7", "hw.pdf")
    room.submit("too-large", room.solved())
    with open(room.root / "submitted/too-large/hw/data.bin", "wb") as sparse:
        sparse.truncate(2**34)
    room.submit("failed-line", room.solved(square=f"import google.colab\n{SQUARE}"))
    nb = room.solved(why="YOUR ANSWER HERE")
    nb["cells"][position(nb, "why") - 1]["source"] += " Because the signs cancel."
    room.submit("essay-in-question", nb)
    room.submit("pdf-beside-blank", room.blank())
    room.submit("pdf-beside-blank", b"%PDF", "work.pdf")
    room.write("submitted/loose/HW.ipynb", room.solved())
    nb = room.solved(square=WRONG)
    nb["cells"].append(cell(SQUARE))
    room.submit("second-thoughts", nb)
    for seed in range(40):
        rng = random.Random(seed)
        room.submit(f"mixed-right-{seed}", edits.damage(room.solved(), rng, 1 + seed % 6))
        room.submit(f"mixed-wrong-{seed}", edits.damage(room.solved(square=WRONG), rng, seed % 6))
    room.before = snapshot(room)
    room.output = room.nbgrader("autograde", code=1)
    room.scores, room.sheet = room.marks(), room.export()
    return room


def snapshot(room):
    return {p: p.stat().st_mtime_ns for p in (room.root / "submitted").rglob("*")}


FULL = {"double-test": 1, "square-test": 2, "root-test": 4, "why": None}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_neither_costs_nor_earns(room, name):
    assert room.scores[f"right-{name}"] == FULL
    assert room.scores[f"wrong-{name}"] == FULL | {"root-test": 0}
    executed = room.read(f"autograded/right-{name}/hw/hw.ipynb")
    assert "My own explanation." in find(executed, "why")["source"]


def test_random_mixes_of_damage(room):
    for seed in range(40):
        assert room.scores[f"mixed-right-{seed}"] == FULL, seed
        assert room.scores[f"mixed-wrong-{seed}"] == FULL | {"square-test": 0}, seed


def test_repairs_are_recorded_and_submissions_untouched(room):
    assert "root-test was restored" in room.notes("right-deleted_locked_cells", "repair")
    assert "taken from another cell" in room.notes("right-retyped_below", "repair")
    assert room.result("right-noisy")["notes"] == []
    assert snapshot(room) == room.before


def test_results_are_valid_notebooks(room):
    for name in DAMAGE:
        path = room.root / f"autograded/right-{name}/hw/hw.ipynb"
        nbformat.validate(nbgraderformat.read(path, as_version=4))


def test_the_ta_sees_every_copy_of_an_essay(room):
    executed = room.read("autograded/right-split_essay/hw/hw.ipynb")
    assert find(executed, "why")["source"].endswith("And a second part.")


def test_colabs_user_record_is_dropped(room):
    assert "Synthetic Account" not in (room.root / "autograded/right-colab/hw/hw.ipynb").read_text()


def test_files_are_matched_by_content(room):
    for student in (*(f"named-{n}" for n in range(len(NAMES))), "beside-blank"):
        assert room.scores[student] == FULL and not room.notes(student, "flag")


def test_doubts_are_flagged(room):
    assert "final.ipynb holds other answers" in room.notes("two", "flag")
    assert "defined again below its tests" in room.notes("second-thoughts", "flag")
    assert "import google.colab" in room.notes("failed-line", "flag")
    assert "work may be in work.pdf" in room.notes("pdf-beside-blank", "flag")
    assert room.sheet["essay-in-question"]["status"] == "awaiting marking"
    assert room.sheet["loose"]["score"] == "" and "loose is not graded: move" in room.output
    assert not [name for name in DAMAGE if room.notes(f"right-{name}", "flag")]
    with room.gradebook() as gradebook:
        assert gradebook.find_submission_notebook("hw", "hw", "two").flagged
        assert not gradebook.find_submission_notebook("hw", "hw", "beside-blank").flagged


CAUSES = {name: cause for name, (_, cause) in UNREADABLE.items()}
CAUSES |= {"only-pdf": "only hw.pdf", "too-large": "256 MB", "broken-beside-blank": "final.ipynb"}


@pytest.mark.parametrize(("student", "cause"), CAUSES.items())
def test_unreadable_work_is_not_graded_rather_than_zero(room, student, cause):
    row = room.sheet[student]
    assert (row["status"], row["score"], row["raw_score"]) == ("not graded", "", "")
    assert cause in row["problem"] and f"{student} is not graded" in room.output
    assert set(room.scores[student].values()) == {None}


def test_exercises_that_share_a_variable_and_answers_in_a_row(tmp_path):
    source = notebook(
        answer("first", "result = 1"),
        answer("second", "other = 2"),
        graded("t1", 1, "result == 1"),
        graded("t2", 2, "other == 2"),
        answer("third", "result = 3"),
        graded("t3", 4, "result == 3"),
        essay("a", 1, "A."),
        essay("b", 1, "B."),
    )
    room = Classroom(tmp_path, source).release()
    nb = room.solved(third=find(room.blank(), "third")["source"])
    insert_after(nb, "t3", cell("result = 3"))
    room.submit("retyped", nb)
    nb = room.solved(a="YOUR ANSWER HERE", b="On b.")
    edits.lose_metadata(nb["cells"], None), edits.lose_ids(nb["cells"], None)
    room.submit("stripped", nb)
    room.submit("array", room.solved(first="import numpy\nresult = numpy.array([0, 1])"))
    room.nbgrader("autograde")
    assert room.totals() == {"retyped": 7, "stripped": 7, "array": 6}
    assert (room.statuses("stripped")["a"], room.statuses("stripped")["b"]) == ("blank", "manual")
    assert [mark["exercise"] for mark in room.result("array")["marks"][:3]] == [
        "first",
        "second",
        "third",
    ]
