"""Measuring a student's processes against their limits of time, memory and disk."""

import os
from contextlib import suppress

import psutil

from course_utils.checks.student import Stopped
from course_utils.grading.sandbox import scratch
from course_utils.grading.sandbox.scratch import Scratch

TICK = 0.1  # seconds between looks


class Meter:
    """Its `enforce` methods raise `Stopped` past a limit."""

    def __init__(self, pid: int, folder: Scratch, memory_bytes: int) -> None:
        self._leader = psutil.Process(pid)
        self._scratch, self._memory_bytes = folder, memory_bytes
        self._warm_memory = self._leader.memory_info().rss
        self.has_children = False
        self.helped = 0.0  # CPU seconds of the system calls that the checker made for them
        self._cpu = self._asleep = self._allowed = 0.0
        self._start = (0.0, 0.0)

    def members(self) -> list[psutil.Process]:
        if not self.has_children:
            return [self._leader]
        members = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getpgid(pid) == self._leader.pid:
                    members.append(psutil.Process(pid))
        return members

    def allow(self, seconds: float) -> None:
        """Start a new allowance of time."""
        self._allowed, self._start = seconds, (self.cpu_seconds(), self._asleep)

    def spent(self) -> float:
        return max(self.cpu_seconds() - self._start[0], self._asleep - self._start[1])

    def cpu_seconds(self) -> float:
        total = 0.0
        for member in self.members():
            with suppress(psutil.Error):
                total += sum(member.cpu_times()[:4])
        self._cpu = max(self._cpu, total)
        return self._cpu + self.helped

    def enforce_all(self, waits_for_us: bool) -> None:
        """Called once a tick. Waiting for a busy machine, or for us, is free. Sleeping is not."""
        members = self.members()
        if not waits_for_us and not any(map(_is_awake, members)):
            self._asleep += TICK
        if self._memory(members) > self._memory_bytes:
            limit = self._memory_bytes >> 20
            raise Stopped(f"Your code used more than {limit:,} MB of memory.", over_limit=True)
        self.enforce_disk()
        if self.spent() > self._allowed:
            reason = f"Your code ran past this cell's limit of {self._allowed:.3g} seconds."
            raise Stopped(reason, over_limit=True)

    def _memory(self, members: list[psutil.Process]) -> int:
        with suppress(psutil.Error):
            if len(members) > 1 and psutil.LINUX:  # pages shared since a fork count once
                return int(sum(one.memory_full_info().pss for one in members) - self._warm_memory)
            return int(self._leader.memory_info().rss - self._warm_memory)
        return 0

    def enforce_disk(self) -> None:
        deleted: dict[int, int] = {}  # they take up room for as long as they are open
        for member in self.members():
            with suppress(OSError):
                opened = [link.stat() for link in os.scandir(f"/proc/{member.pid}/fd")]
                deleted |= {file.st_ino: file.st_size for file in opened if file.st_nlink == 0}
        if self._scratch.is_full(sum(deleted.values())):
            limit = f"{scratch.MAX_MB} MB or {scratch.MAX_ENTRIES:,} files"
            raise Stopped(f"Your code wrote more than {limit}.", over_limit=True)


def _is_awake(process: psutil.Process) -> bool:
    """Is any of its threads running, or ready to? On Linux a thread's id works as a pid."""
    with suppress(psutil.Error):
        threads = [psutil.Process(t.id) for t in process.threads()] if psutil.LINUX else [process]
        return any(thread.status() in ("running", "disk-sleep") for thread in threads)
    return True
