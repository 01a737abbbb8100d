"""Whatever a student's file holds, the reader returns cells or refuses it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import SCALARS, seeded, trees

from course_utils.model.errors import Unreadable
from course_utils.model.notebook_file import read_notebook

FIELDS = st.sampled_from(
    [
        "cell_type",
        "source",
        "input",
        "metadata",
        "nbgrader",
        "grade_id",
        "id",
        "attachments",
        "level",
    ]
)


@seeded
@given(
    st.lists(
        trees(SCALARS | st.sampled_from(["code", "heading", "\ud800"]), FIELDS),
        min_size=1,
        max_size=4,
    )
)
def test_any_cells_are_read_as_storable_text(cells):
    read = read_notebook(json.dumps({"cells": cells}).encode())
    assert len(read) == len(cells)
    assert all(
        c.kind in ("code", "markdown", "raw") and isinstance(c.source.encode(), bytes) for c in read
    )


@seeded
@given(st.binary(max_size=40))
def test_other_bytes_are_refused_with_a_reason(data):
    with pytest.raises(Unreadable, match=r"it (is|has) \w+"):
        read_notebook(data)
