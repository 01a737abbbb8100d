"""How many checkers are started."""

import os

import pytest

from course_utils.grading.pool.capacity import worker_count


@pytest.fixture(autouse=True)
def eight_of_96_cores(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 96)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def count(tmp_path, monkeypatch):
    """The number of checkers on a machine with these control groups."""
    exists, prefix = os.path.exists, "/sys/fs/cgroup/"

    def moved(path):
        return f"{tmp_path}{path}" if str(path).startswith(prefix) else path

    def count(cgroup, files):
        write(tmp_path / prefix[1:], files)
        write(tmp_path, {"proc/self/cgroup": cgroup})
        return worker_count(1, tmp_path)

    monkeypatch.setattr("os.path.exists", lambda path: exists(moved(path)))
    monkeypatch.setattr("loky.backend.context.open", lambda path: open(moved(path)), raising=False)  # noqa: SIM115
    return count


@pytest.mark.parametrize(
    ("cgroup", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"a/memory.max": str(2**21)}, 2),
        ("0::/", {"memory.max": "5"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "40", "cpu/cpu.cfs_period_us": "10"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, 8),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": str(5 * 2**20)}, 5),
    ],
)
def test_the_count_respects_affinity_and_control_groups(count, cgroup, files, expected):
    assert count(cgroup, files) == expected
