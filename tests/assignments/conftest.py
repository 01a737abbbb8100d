import functools
from types import SimpleNamespace

import pytest
from courses import ROOT

from course_utils.authoring.solution import load_solution


@pytest.fixture(scope="session")
def solution():
    @functools.cache
    def load(name):
        return SimpleNamespace(**load_solution(ROOT / "source" / name / f"{name}.ipynb"))

    return load
