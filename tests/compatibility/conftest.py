import tarfile
from pathlib import Path

import pytest
from courses import Classroom


class OldCourse(Classroom):
    """A course just as commit 17138a8 left it, its nbgrader_config.py included."""

    fixtures = Path(__file__).parent / "17138a8"

    def __init__(self, root, archive, name):
        self.root, self.name = root, name
        with tarfile.open(self.fixtures / archive) as packed:
            packed.extractall(root, filter="data")


@pytest.fixture(scope="session")
def unpack(tmp_path_factory):
    def unpack(archive, name):
        return OldCourse(tmp_path_factory.mktemp("old"), archive, name)

    return unpack
