"""A flows notebook that insists on a GPU earns every point on the CPU."""

import json

import pytest
from courses import Classroom, cell, position

from course_utils.authoring.bank import submission
from course_utils.classroom.internals import open_course
from course_utils.classroom.source.load import load_assignment

pytestmark = pytest.mark.slow


def test_the_flows_solution_with_a_cuda_device(tmp_path):
    room = Classroom(tmp_path, name="flows").release()
    (solved,) = submission(load_assignment(open_course(tmp_path), "flows")).values()
    notebook = json.loads(solved)
    first = next(
        node["metadata"]["nbgrader"]["grade_id"]
        for node in notebook["cells"]
        if node["metadata"].get("nbgrader", {}).get("solution")
    )
    notebook["cells"].insert(position(notebook, first), cell('device = torch.device("cuda")'))
    room.submit("one", notebook)
    room.nbgrader("autograde")
    assert room.totals() == {"one": 85}
