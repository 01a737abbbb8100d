"""Model-written answers to conditional_density. tests/copying/data/README.md describes them."""

import copy
import tarfile
import tomllib
from pathlib import Path

from courses import cell, find

DATA = Path(__file__).parents[1] / "copying" / "data"


def independent_sets():
    """By student, and then by the answer cell's id."""
    sets = {}
    with tarfile.open(DATA / "independent.tar.xz") as archive:
        for member in archive:
            sets[Path(member.name).stem] = tomllib.load(archive.extractfile(member))
    return sets


def disguised_copies():
    """By student: the `original` set, `how` it was disguised, and the `answers`."""
    return tomllib.loads((DATA / "disguised.toml").read_text("utf-8"))


def filled_in(release, answers):
    """The answer named `own` goes into a cell of the student's own."""
    nb = copy.deepcopy(release)
    for name, source in answers.items():
        if name == "own":
            nb["cells"].insert(2, cell(source) | {"id": "own"})
        else:
            find(nb, name)["source"] = source
    return nb
