"""The folder that holds all that a student's code may write."""

import os
import stat
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from course_utils.grading.sandbox import large_files
from course_utils.grading.sandbox.guest.setup import PRIVATE_FOLDERS
from course_utils.model.files import Files, clear_of, folders_of, write_folder

MAX_MB = 512  # beyond the files that it starts with
MAX_ENTRIES = 20_000  # likewise
MAX_KEPT_MB = 64


@dataclass(frozen=True)
class Workspace:
    """What a notebook finds around it when it starts."""

    place: str  # of its folder in the course, such as autograded/someone/flows
    files: Files
    supplied: list[str]  # the instructor's modules among them
    large: dict[str, int] = field(default_factory=dict)  # further files, with their sizes


class Scratch:
    """It mirrors the course's layout, so that a relative path to shared data leads there."""

    def __init__(
        self, root: Path, workspace: Workspace, links: dict[str, str], is_confined: bool
    ) -> None:
        self.path = Path(tempfile.mkdtemp(dir=root, prefix=""))
        self.folder = self.path / "course" / workspace.place
        self._files = workspace.files
        for name in PRIVATE_FOLDERS.values():
            (self.path / name).mkdir()
        write_folder(self.folder, self._files)
        large = clear_of(workspace.large, self._files)
        large_files.place(root, large, self.folder, as_copies=not is_confined)
        for place, target in sorted(links.items()):
            link = self.path / "course" / place
            if not link.exists() and link.resolve().is_relative_to(self.path):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)
        names = [*self._files, *large]
        folders = {folder for name in names for folder in folders_of(name)}
        self._most_entries = MAX_ENTRIES + len(names) + len(folders) + 1
        self.most_bytes = MAX_MB * 2**20 + sum(map(len, self._files.values())) + sum(large.values())

    def is_full(self, bytes_elsewhere: int) -> bool:
        room = self.most_bytes - bytes_elsewhere
        try:
            for count, (_, status) in enumerate(_entries(self.path)):
                room -= status.st_size if stat.S_ISREG(status.st_mode) else 0
                if room <= 0 or count > self._most_entries:
                    return True
        except OSError:  # what cannot be measured could be any size
            return True
        return False

    def changes(self) -> Files:
        """The files that a finished notebook made or altered, bytecode aside, up to the limit."""
        changed, room = {}, MAX_KEPT_MB * 2**20
        if self.folder.resolve() != self.folder or self.is_full(-(2**62)):
            return {}
        for path, status in sorted(_entries(self.folder)):
            name = os.path.relpath(path, self.folder)
            if "__pycache__" in name.split("/"):
                continue
            if stat.S_ISREG(status.st_mode) and status.st_size <= room and os.access(path, os.R_OK):
                data = Path(path).read_bytes()
                if data != self._files.get(name) and name.isprintable():
                    changed[name] = data
                    room -= len(data)
        return changed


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
