"""Whose work each entry of an LMS's archive is, and which attempt counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from course_utils.lms.identities import Person
from course_utils.lms.zips import Entry
from course_utils.model.errors import Unreadable
from course_utils.model.files import is_notebook
from course_utils.model.lms_record import BLACKBOARD, CANVAS, MOODLE, RECEIPT, Record

_MOODLE = r"(?P<name>[^/]*?)_(?P<key>\d{1,20})_assignsubmission_[a-z]+(?:_?/|_)(?P<file>.+)"
_BLACKBOARD = (
    r"(?P<key>[^/]+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|(?P<receipt>\.txt))"
)
_CANVAS_FILE = r"_(?:(?P<attachment>\d{1,18})_|(?=(?:text|link)\.html$))(?P<file>[^/]+)"
_ANONYMOUS = r"(?P<name>)(?P<late>LATE_)?(?P<key>anon_[A-Za-z0-9]{1,20})" + _CANVAS_FILE
_CANVAS_IDS = r"_(?P<late>LATE_)?(?P<key>\d{1,20})" + _CANVAS_FILE
_CANVAS = r"(?P<name>[^/A-Z ]*?)" + _CANVAS_IDS
_FOLDERS = r"(?:[^/]*/)*?"  # around an archive that was unpacked and zipped again
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_REUPLOAD = re.compile(rf"(?P<stem>.+?)-(?:(?P<uuid>{_UUID})|\d{{1,3}})(?P<extension>\.\w+)")

Unplaced = list[tuple[str, str]]  # a file's name, and why
_Found = list[tuple[re.Match[str], Entry]]


class HandIn(NamedTuple):
    record: Record
    person: Person
    files: list[tuple[str, Entry]]  # each with the name that the student gave it


def hand_ins(
    archive: list[Entry], released: Collection[str], users: Collection[str], unplaced: Unplaced
) -> tuple[list[HandIn], list[str]]:
    """One for each student, and the names of the files whose owner is unclear.

    `released` names the assignment's own files. `users` are all of Canvas's user ids, if known.
    """
    readers: dict[str, Callable[[_Found], HandIn]] = {
        _MOODLE: _moodle,
        _BLACKBOARD: lambda found: _blackboard(found, title, unplaced),
        _ANONYMOUS: lambda found: _canvas(found, released, unplaced),
        _CANVAS: lambda found: _canvas(found, released, unplaced),
    }
    # A student may name a file like another LMS's, so the layout is the one that most files have.
    matches = {layout: _matching(layout, archive) for layout in readers}
    layout = max(matches, key=lambda layout: len(matches[layout]))
    found = matches[layout]
    if layout == _BLACKBOARD and found:
        title = _title(found)
        found = [(match, entry) for match, entry in found if match["key"].startswith(title)]
    if not found:
        example = f" (the first is {archive[0].name!r})" if archive else ""
        raise Unreadable(f"no file in it is named as Canvas, Moodle or Blackboard would{example}")
    placed = {entry for _, entry in found}
    unplaced += [(e.name, "it belongs to no student's work") for e in archive if e not in placed]
    unclear: list[str] = []
    if layout == _CANVAS:
        found, unclear = _settle_groups(found, released, users)
    by_student = defaultdict(list)
    for match, entry in found:
        by_student[match["key"]].append((match, entry))
    return [readers[layout](by_student[key]) for key in sorted(by_student)], unclear


def _matching(layout: str, archive: list[Entry]) -> _Found:
    pattern = re.compile(_FOLDERS + layout)
    found = ((pattern.fullmatch(entry.name), entry) for entry in archive)
    return [(m, entry) for m, entry in found if m and "/._" not in f"/{entry.name}"]  # macOS's


def _settle_groups(
    found: _Found, released: Collection[str], users: Collection[str]
) -> tuple[_Found, list[str]]:
    """In `team_1_11_901_hw.ipynb`, the user is 11 of team_1, or 1 with a file `901_hw.ipynb`."""
    readings = {entry: _readings(match, released) for match, entry in found}
    certain = {only[0].group("name", "key") for only in readings.values() if len(only) == 1}
    settled, unclear = [], []
    for entry, options in readings.items():
        fitting = [match for match in options if match.group("name", "key") in certain]
        fitting = fitting or [match for match in options if match["key"] in users]
        if len(fitting) == 1:
            settled.append((fitting[0], entry))
        elif _is_plainly_one_student(options):
            settled.append((options[0], entry))
        else:
            unclear.append(entry.name)
    return settled, unclear


def _readings(match: re.Match[str], released: Collection[str]) -> list[re.Match[str]]:
    """Each further one takes one more number into the name."""
    readings = [match]
    while not match["late"] and match["file"] not in released and len(readings) < 4:
        name = re.escape(f"{match['name']}_{match['key']}")
        following = re.fullmatch(f"{_FOLDERS}(?P<name>{name}){_CANVAS_IDS}", match.string)
        if not following or (following["attachment"] or "").startswith("0"):
            break
        readings.append(match := following)
    return readings


def _is_plainly_one_student(readings: list[re.Match[str]]) -> bool:
    """Groups are numbered from 1, and Canvas has more attachments than users."""
    if len(readings[0]["key"]) > 3:
        return True
    own, *others = (int(match["attachment"] or 10**18) for match in readings)
    return own > max(others)


def _downloaded(found: _Found) -> tuple[int, ...]:
    return max(entry.info.date_time for _, entry in found)


def _moodle(found: _Found) -> HandIn:
    name, key = found[0][0].group("name", "key")
    return HandIn(
        Record(MOODLE, key, name, 0, _downloaded(found)),
        Person(name),
        [(match["file"], entry) for match, entry in found],
    )


def _canvas(found: _Found, released: Collection[str], unplaced: Unplaced) -> HandIn:
    found = sorted(found, key=lambda item: int(item[0]["attachment"] or 0))
    files: dict[str, Entry] = {}
    for match, entry in found:
        name = _before_reupload(match["file"], released)
        if name in files:
            unplaced.append((files[name].name, f"{entry.name} was uploaded later"))
        files[name] = entry
    last = found[-1][0]
    record = Record(
        CANVAS, last["key"], last["name"], int(last["attachment"] or 0), _downloaded(found)
    )
    record.marked_late = bool(last["late"])
    return HandIn(record, Person(), list(files.items()))


def _before_reupload(name: str, released: Collection[str]) -> str:
    """`part-1.csv` may be the student's own name for it, but no module is called `model-1`."""
    plain = name
    while plain not in released and (parts := _REUPLOAD.fullmatch(plain)):
        plain = parts["stem"] + parts["extension"]
        if parts["uuid"] or plain in released or plain.endswith(".py"):
            name = plain
    return name


def _title(found: _Found) -> str:
    """What comes before the username. Both may hold underscores, so the receipts are asked."""
    titles: Counter[str] = Counter()
    for match, entry in found:
        _, username = _receipt(match, entry)
        if username and match["key"].endswith(f"_{username}"):
            titles[match["key"].removesuffix(username)] += 1
    if titles:
        return titles.most_common(1)[0][0]
    columns = zip(*(match["key"].split("_")[:-1] for match, _ in found), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1, columns)
    return "".join(f"{words[0]}_" for words in shared)


def _receipt(match: re.Match[str], entry: Entry) -> tuple[str, str]:
    """The name and the username, from a first line like `Name: Student One (s_one)`."""
    if match["receipt"] and entry.size < 2**20:
        with suppress(Unreadable):
            line = entry.read().decode(errors="replace").partition("\n")[0]
            name, _, username = line.strip().rpartition("(")
            return name.partition(":")[2].strip(), username.removesuffix(")")
    return "", ""


def _blackboard(found: _Found, title: str, unplaced: Unplaced) -> HandIn:
    # An attempt that only adds a comment or a PDF does not withdraw the notebook.
    time = max((_may_hold_work(match["file"] or ""), match["time"]) for match, _ in found)[1]
    files = []
    for match, entry in found:
        if match["time"] == time:
            files.append((match["file"] or RECEIPT, entry))
        else:
            why = "is later" if time > match["time"] else "is the last with a notebook"
            unplaced.append((entry.name, f"the attempt of {time} {why}"))
    username = found[0][0]["key"].removeprefix(title)
    record = Record(BLACKBOARD, username, "", int(time.replace("-", "")), _downloaded(found))
    with suppress(ValueError):
        record.local_time = datetime.strptime(time, "%Y-%m-%d-%H-%M-%S")
    name = max(_receipt(match, entry)[0] for match, entry in found)
    return HandIn(record, Person(name, logins=[username]), files)


def _may_hold_work(name: str) -> bool:
    return is_notebook(name) or name.lower().endswith(".zip")
