"""The folder that a student's code runs in."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from course_utils.model.files import Files

MAX_MB = 512  # beyond the files that it starts with
MAX_ENTRIES = 20_000
MAX_KEPT_MB = 64


def remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):  # student code made it unreadable, or absurdly deep
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)


def _entries(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    pending = [str(folder)]
    while pending:
        try:
            for entry in os.scandir(pending.pop()):
                yield entry.path, (status := entry.stat(follow_symlinks=False))
                if stat.S_ISDIR(status.st_mode):
                    pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue  # changed while we looked


def is_full(folder: Path, room: int) -> bool:
    try:
        for count, (_, status) in enumerate(_entries(folder)):
            room -= status.st_size
            if room < 0 or count > MAX_ENTRIES:
                return True
    except OSError:  # what cannot be measured could be any size
        return True
    return False


def changes(folder: Path, before: Files) -> Files:
    """The regular files that a finished notebook made or altered, as far as the limit allows."""
    changed, room = {}, MAX_KEPT_MB * 2**20
    if folder.is_symlink() or is_full(folder, 2**62):
        return {}
    for path, status in sorted(_entries(folder)):
        name = os.path.relpath(path, folder)
        if stat.S_ISREG(status.st_mode) and status.st_size <= room and os.access(path, os.R_OK):
            data = Path(path).read_bytes()
            if data != before.get(name) and name.isprintable():
                changed[name] = data
                room -= len(data)
    return changed
