"""Markers are read as nbgrader reads them, and magics can be set aside and put back."""

import ast

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbgrader.preprocessors import ClearHiddenTests

from course_utils.model import markers, syntax

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)
plain_lines = st.lists(st.text("ab #=\t", max_size=6), max_size=3)


@quick
@given(st.lists(st.tuples(plain_lines, plain_lines), min_size=1, max_size=3))
@pytest.mark.parametrize("region", [markers.HIDDEN_TESTS, markers.Region("<<<", ">>>")])
def test_a_region_holds_the_lines_that_nbgrader_removes(region, blocks):
    lines, unmarked = [], []
    for outside, inside in blocks:
        lines += [*outside, f"  # {region.begin} here", *inside, f"{region.end}"]
        unmarked += outside + inside
    text = "\n".join(lines)
    cell = nbformat.v4.new_code_cell(text)
    stock = ClearHiddenTests(
        begin_test_delimeter=region.begin, end_test_delimeter=region.end, enforce_metadata=False
    )
    stock.preprocess_cell(cell, {}, 0)

    enclosed = region.line_numbers(text)
    left = "\n".join(line for number, line in enumerate(lines, 1) if number not in enclosed)
    assert markers.without_markers(left, [region]) == cell.source
    assert markers.without_markers(text, [region]) == "\n".join(unmarked)
    assert markers.find_marker(text, [region]) == region.begin
    assert markers.find_marker(cell.source, [region]) is None


LINES = ["%pwd", "!ls -l", "files = !ls", "t=%timeit -o f()", "x = 7 % 2", "if x:\n\t!ls", "", "#"]


@quick
@given(st.sampled_from(["", "%%time\n", "\n%%bash\nls )\n"]), st.lists(st.sampled_from(LINES)))
def test_magics_become_python_and_come_back(header, lines):
    source = header + "\n".join(lines)
    python = syntax.without_magics(source)
    ast.parse(python)
    assert python.count("\n") == source.count("\n")
    assert syntax.with_magics(python) == source


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("files = !ls\n%pwd\nn = 1", {"files", "n"}),
        ("%%time\ntotal = 1", {"total"}),
        ("%%bash\ntotal=1", set()),
        ("rest = (7\n% 2)", {"rest"}),
    ],
)
def test_names_are_found_beside_magics(source, names):
    assert syntax.defined(source) == names
