"""Harmless things that happen to a notebook on its way in. Each edits a list of cells in place."""

import ast
import copy
from contextlib import suppress

from courses import cell


def marks(node):
    return node["metadata"].get("nbgrader", {})


def answers(cells):
    return [c for c in cells if marks(c).get("solution") and c["cell_type"] == "code"]


def index(cells, node):
    return next(i for i, other in enumerate(cells) if other is node)


def copy_a_cell(cells, rng):
    node = rng.choice([c for c in cells if marks(c)])
    cells.insert(index(cells, node) + 1, copy.deepcopy(node) | {"id": f"c{rng.getrandbits(32)}"})


def split_an_answer(cells, rng):
    node = rng.choice(answers(cells))
    body, lines = ast.parse(node["source"]).body, node["source"].split("\n")
    first = body[-1].decorator_list[0] if getattr(body[-1], "decorator_list", None) else body[-1]
    cut = first.lineno - 1
    second = copy.deepcopy(node) | {"id": f"s{rng.getrandbits(32)}"}
    node["source"] = "\n".join(["import math", *lines[:cut]])
    second["source"] = "\n".join(lines[cut:])
    cells.insert(index(cells, node) + 1, second)


def delete_a_locked_cell(cells, rng):
    locked = [c for c in cells if marks(c) and not marks(c).get("solution")]
    del cells[index(cells, rng.choice(locked))]


def edit_a_locked_cell(cells, rng):
    node = rng.choice([c for c in cells if marks(c).get("locked") and c["cell_type"] == "code"])
    node["source"] += "\nprint('checking')"


def move_an_answer(cells, rng):
    name = marks(rng.choice(answers(cells)))["grade_id"]
    moved = [c for c in cells if marks(c).get("grade_id") == name]
    cells[:] = [c for c in cells if marks(c).get("grade_id") != name]
    where = rng.randrange(len(cells) + 1)
    cells[where:where] = moved


def retype_an_answer(cells, rng):
    node = rng.choice(answers(cells))
    if sum(marks(c) == marks(node) for c in cells) == 1:
        del cells[index(cells, node)]
        cells.insert(rng.randrange(len(cells) + 1), cell(node["source"]))


def add_a_cell(cells, rng):
    source = rng.choice(
        [
            "scratch = [n * n for n in range(5)]\nscratch",
            "import warnings; warnings.warn('careful')",
            "from google.colab import drive",
            "%matplotlib inline",
            "name = input('Your name?')",
            "1 / 0",
            "def broken(:",
        ]
    )
    added = cell(source) if rng.random() < 0.8 else cell("A note to myself.", kind="markdown")
    cells.insert(rng.randrange(len(cells) + 1), added)


def use_crlf(cells, rng):
    for node in cells:
        node["source"] = node["source"].replace("\r", "").replace("\n", "\r\n")


def lose_metadata(cells, rng):
    for node in cells:
        node["metadata"] = {}


def lose_ids(cells, rng):
    for node in cells:
        node.pop("id", None)


STRUCTURAL = [
    copy_a_cell,
    split_an_answer,
    delete_a_locked_cell,
    edit_a_locked_cell,
    move_an_answer,
    retype_an_answer,
    add_a_cell,
]
SWEEPING = [use_crlf, lose_metadata, lose_ids]


def damage(nb, rng, count):
    """A copy of the notebook after a random mix of these edits."""
    nb = copy.deepcopy(nb)
    for node in nb["cells"]:
        node["source"] = "".join(node["source"])
    for edit in rng.choices(STRUCTURAL, k=count) + rng.sample(SWEEPING, rng.randrange(4)):
        with suppress(IndexError):  # no cell is left for this edit
            edit(nb["cells"], rng)
    return nb
