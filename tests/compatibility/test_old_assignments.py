"""The four assignments as commit 17138a8 wrote them, solved as it released them, still earn 85."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["conditional_density", "pqmass", "flows", "factor_analysis"])
def test_an_old_solution_earns_every_automatic_point(unpack, name):
    room = unpack("assignments.tar.xz", name)
    room.release()
    room.nbgrader("autograde")
    assert room.totals() == {"solved": 85}
    assert not room.notes("solved", "flag")
