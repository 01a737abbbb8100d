"""The entries of a zip that nobody vouches for."""

import re
import stat
import unicodedata
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from course_utils.model.errors import Unreadable

MAX_PATH_BYTES = 1_000
MAX_NAME_BYTES = 255
_ENCRYPTED, _UTF8 = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    info: zipfile.ZipInfo
    archive: zipfile.ZipFile

    @property
    def size(self) -> int:
        return self.info.file_size

    @property
    def hazard(self) -> str:
        """Why it must not be written; empty if it may be."""
        if re.match(r"/|[A-Za-z]:/", self.name) or ".." in self.name.split("/"):
            return "it points outside its folder"
        if stat.S_ISLNK(self.info.external_attr >> 16):
            return "it is a link"
        if len(self.name.encode()) > MAX_PATH_BYTES:
            return f"its path is over the limit of {MAX_PATH_BYTES:,} bytes"
        return ""

    def read(self) -> bytes:
        if self.info.flag_bits & _ENCRYPTED:
            raise Unreadable("it needs a password")
        # With other methods, zipfile cannot stop at the size that the entry declares.
        if self.info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable("it is not compressed with the usual Deflate")
        try:
            with self.archive.open(self.info) as file:
                return file.read(self.size + 1)
        except _DAMAGE as error:
            raise Unreadable(f"it is damaged ({error})") from None


def entries(file: IO[bytes]) -> list[Entry]:
    """Its files, without the folders."""
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE:
        raise Unreadable("it is cut short or is not a zip") from None
    found = (Entry(_name(info), info, archive) for info in archive.infolist())
    return [entry for entry in found if entry.name.rpartition("/")[2] not in ("", ".")]


def _name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8:  # macOS, among others, writes UTF-8 without saying so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name).replace("\\", "/")
