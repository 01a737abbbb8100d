"""How many workers this machine can really carry."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
lazy import loky


def worker_count(memory_mb: int, system: Path = Path("/")) -> int:
    """One per usable core, as long as each could use its whole memory budget at once."""
    memory = psutil.virtual_memory().available
    for group in _control_groups(system):
        for file in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # absent, or "max"
                memory = min(memory, int((group / file).read_text()))
    return max(1, min(loky.cpu_count(), memory // (memory_mb * 2**20)))


def _control_groups(system: Path) -> Iterator[Path]:
    """This process's cgroups, of version 1 or 2, and all above them."""
    with suppress(OSError):
        for line in (system / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            for level in (Path(path), *Path(path).parents):
                yield system / "sys/fs/cgroup" / controllers / level.relative_to("/")
