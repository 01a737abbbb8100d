"""One student's files as they will stand in submitted/, their own zips unpacked."""

import fnmatch
import io
import itertools
import os
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from course_utils.lms.layouts import HandIn, Unplaced
from course_utils.lms.zips import MAX_NAME_BYTES, Entry, entries
from course_utils.model.errors import Unreadable
from course_utils.model.files import CLUTTER, MAX_FILES, MAX_SUBMISSION_MB, Files, is_notebook
from course_utils.model.lms_record import RECORD, TIMESTAMP

MAX_ZIP_ENTRIES = 100_000  # clutter included
_RESERVED = (RECORD, TIMESTAMP, "submission_secret.txt")
_Named = list[tuple[PurePosixPath, Entry]]


class Unpacking:
    """Lists the files at once, and reads them when asked."""

    def __init__(self, hand_in: HandIn, released: Collection[str]) -> None:
        self.unplaced: Unplaced = []
        self.incomplete = False  # something that may be work is left out
        self._listed: list[tuple[PurePosixPath, Entry, str]] = []
        if self._fits([entry for _, entry in hand_in.files]):
            loose = []
            for name, entry in hand_in.files:
                if not name.lower().endswith(".zip") or name in released or not self._open(entry):
                    loose.append((PurePosixPath(name), entry))
            self._listed = [*self._kept(loose, ""), *self._listed]
        if not self._fits([entry for _, entry, _ in self._listed]):
            self._listed = []

    @property
    def size(self) -> int:
        return sum(entry.size for _, entry, _ in self._listed)

    def read(self) -> Files:
        files: Files = {}
        taken: dict[str, bytes | None] = {}  # None for a folder; some disks ignore letter case
        for path, entry, shown in self._listed:
            try:
                data = entry.read()
            except Unreadable as why:
                self._refuse(shown, str(why))
                continue
            if taken.get(str(path).casefold()) == data:
                continue
            # Of two files with one name both stay: the grader chooses, and flags the doubt.
            places = (PurePosixPath(f"copy-{number}", path) for number in itertools.count(2))
            path = next(p for p in itertools.chain([path], places) if _is_free(p, taken))
            taken |= {str(folder).casefold(): None for folder in path.parents}
            taken[str(path).casefold()] = files[str(path)] = data
        return files

    def _refuse(self, name: str, why: str) -> None:
        self.unplaced.append((name, why))
        self.incomplete = True

    def _fits(self, files: list[Entry]) -> bool:
        if len(files) <= MAX_FILES and sum(f.size for f in files) <= MAX_SUBMISSION_MB * 2**20:
            return True
        limit = f"the submission is over the limit of {MAX_FILES:,} files or {MAX_SUBMISSION_MB} MB"
        self._refuse(f"{max(files, key=lambda file: file.size).name} and all beside it", limit)
        return False

    def _open(self, outer: Entry) -> bool:
        try:
            data = outer.read()
            # Counted first, because zipfile loads the whole directory.
            if data.count(b"PK\x01\x02") > MAX_ZIP_ENTRIES or len(self._listed) > MAX_FILES:
                raise Unreadable(f"it is over the limit of {MAX_FILES:,} files")
            inside = [(PurePosixPath(entry.name), entry) for entry in entries(io.BytesIO(data))]
        except Unreadable as why:
            self._refuse(f"what is in {outer.name}", str(why))
            return False
        self._listed += self._kept(inside, f"{outer.name}/")
        return True

    def _kept(self, files: _Named, where: str) -> Iterator[tuple[PurePosixPath, Entry, str]]:
        """Without clutter, and with the notebooks' folder at the top, where imports look."""
        environments = {path.parent for path, _ in files if path.name == "pyvenv.cfg"}
        clutter: dict[str, None] = {}
        kept = []
        for path, entry in files:
            if entry.hazard:
                self.unplaced.append((where + entry.name, entry.hazard))
            elif found := _clutter(path, environments):
                clutter[str(found) if where else entry.name] = None
            else:
                kept.append((path, entry))
        if clutter:
            self.unplaced.append((where + ", ".join(clutter), "clutter"))
        folders = [str(path.parent) for path, _ in kept if is_notebook(path.name)]
        top = os.path.commonpath(folders) if folders else ""
        for path, entry in kept:
            path = path.relative_to(top) if top in map(str, path.parents) else path
            if path.parts[0].casefold() in _RESERVED:
                self.unplaced.append((where + entry.name, "that name is the grader's own"))
            else:
                yield PurePosixPath(*map(_shortened, path.parts)), entry, where + entry.name


def _clutter(path: PurePosixPath, environments: set[PurePosixPath]) -> PurePosixPath | None:
    """The outermost part of the path that the grader would pass over."""
    for part in [*reversed(path.parents), path][1:]:
        names = (*CLUTTER, "course_utils")
        if part in environments or any(fnmatch.fnmatch(part.name, name) for name in names):
            return part
    return None


def _is_free(path: PurePosixPath, taken: dict[str, bytes | None]) -> bool:
    return str(path).casefold() not in taken and all(
        taken.get(str(folder).casefold()) is None for folder in path.parents
    )


def _shortened(name: str) -> str:
    return name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
