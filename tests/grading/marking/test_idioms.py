"""Notebook idioms get stock nbgrader's marks, except where the manual says that stock is wrong."""

import shutil
import tomllib
from pathlib import Path

import pytest
from courses import ROOT, Classroom, answer, graded, locked, notebook

pytestmark = pytest.mark.slow

IDIOMS = tomllib.loads(Path(__file__).with_name("idioms.toml").read_text())
IMPORTS = """
import asyncio, contextlib, inspect, io, logging, os, sys, time, unittest, warnings
from unittest import mock
import matplotlib.pyplot as plt, numpy as np, pandas as pd
"""
FILES = {"data/n.txt": "2", "given.py": "def twice(x):\n    return x + x"}
DOUBLES, TRIPLES = (f"def f(x):\n    return {factor} * x" for factor in (2, 3))


def source():
    cells = [locked("imports", IMPORTS)]
    for name, idiom in IDIOMS.items():
        cells += [locked(f"{name}_setup", idiom["setup"])] if "setup" in idiom else []
        cells += [answer(f"{name}_answer", idiom.get("solution", DOUBLES))]
        cells += [graded(name, 2, idiom["test"])]
    return notebook(*cells)


@pytest.fixture(scope="module")
def marks(tmp_path_factory):
    """By grader, then by student, then by idiom."""
    ours = Classroom(tmp_path_factory.mktemp("ours"), source(), FILES).release()
    right = {f"{n}_answer": one["right"] for n, one in IDIOMS.items() if "right" in one}
    wrong = {f"{n}_answer": one.get("wrong", TRIPLES) for n, one in IDIOMS.items()}
    ours.submit("right", ours.solved(**right))
    ours.submit("wrong", ours.solved(**wrong))
    stock = Classroom(tmp_path_factory.mktemp("stock"), source(), FILES).release()
    shutil.copytree(ours.root / "submitted", stock.root / "submitted")
    running = stock.start("nbgrader", "autograde", "hw", "--Grader.enabled=False")
    try:
        ours.nbgrader("autograde")
    finally:
        output = running.communicate()[0]
    assert running.returncode == 0, output
    return {"ours": ours.marks(), "stock": stock.marks()}


@pytest.mark.parametrize("name", IDIOMS)
def test_the_marks_agree_or_stock_is_wrong(marks, name):
    found = {side: [by["right"][name], by["wrong"][name]] for side, by in marks.items()}
    expected = IDIOMS[name].get("marks", [2, 0])
    assert found == {"ours": expected, "stock": IDIOMS[name].get("stock", expected)}


def test_the_manual_explains_every_difference():
    manual = (ROOT / "docs/marking.md").read_text()
    assert len(IDIOMS) >= 100
    for idiom in IDIOMS.values():
        assert "stock" not in idiom or f"| {idiom['why']} |" in manual
