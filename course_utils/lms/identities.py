"""The student id under which a person's work is filed."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from anyascii import anyascii
from nbgrader.api import Student

from course_utils.classroom.course import Course
from course_utils.model.lms_record import BLACKBOARD, CANVAS, Record, read_record


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", anyascii(text).lower()))[:60].rstrip("-")


def squeezed(text: str) -> str:
    """Without case, accents, spaces and punctuation."""
    return slug(text).replace("-", "")


def read_records(course: Course, assignment: str) -> dict[str, Record | None]:
    """For everyone in submitted/. None for work that came another way."""
    return {
        student: read_record(course.folder("submitted", assignment, student))
        for student in course.students(assignment)
    }


@dataclass
class Person:
    """What the LMS tells of the one who handed in."""

    name: str = ""
    email: str = ""
    logins: list[str] = field(default_factory=list)  # usernames and the institution's numbers


class UnclearPerson(Exception):
    """The work could be that of more than one person. The message says whose."""


class Roster:
    """Finds the people of an archive among the gradebook's students."""

    def __init__(self, students: Iterable[Student]) -> None:
        self.students = {student.id: student for student in students}
        self._by_login, self._by_name = defaultdict(set), defaultdict(set)
        self._by_lms_id, self._by_mailbox = defaultdict(set), defaultdict(set)
        for id, student in self.students.items():
            for login in filter(None, (id, student.email)):
                self._by_login[login.casefold()].add(id)
            self._by_lms_id[(student.lms_user_id or "").casefold()].add(id)
            self._by_mailbox[(student.email or "").casefold().partition("@")[0]].add(id)
            if student.first_name and student.last_name:
                self._by_name[squeezed(student.first_name + student.last_name)].add(id)
                self._by_name[squeezed(student.last_name + student.first_name)].add(id)

    def by_identifier(self, record: Record, person: Person) -> str | None:
        """By the first kind of identifier that anyone has."""
        for index, texts in (
            (self._by_lms_id, [record.key] if record.lms == CANVAS else []),
            (self._by_login, [person.email]),
            (self._by_login, person.logins),
            (self._by_lms_id, [] if record.lms == CANVAS else person.logins),
            (self._by_mailbox, [record.key] if record.lms == BLACKBOARD else []),
        ):
            found = {id for text in filter(None, texts) for id in index[text.casefold()]}
            # An import gives no first name, and the instructor's own entry comes before its one.
            found = {id for id in found if self.students[id].first_name} or found
            if len(found) > 1:
                raise UnclearPerson(f"the roster has {_listed(found)} for this person")
            if found:
                return found.pop()
        return None

    def namesakes(self, record: Record, person: Person) -> set[str]:
        name = _name(record, person)
        return self._by_name[name] if name else set()

    def is_another(self, id: str, record: Record, person: Person) -> bool:
        """Whether the roster knows that student by another address or Canvas id."""
        student = self.students.get(id)
        if student is None:
            return False
        if record.lms == CANVAS and student.lms_user_id not in (None, "", record.key):
            return True
        known = (student.email or "").casefold()
        return bool(known and person.email) and known != person.email.casefold()


class Filing:
    """An id for each person of an archive. No two get the same."""

    def __init__(
        self, people: list[tuple[Record, Person]], filed: dict[str, Record | None], roster: Roster
    ) -> None:
        """`filed` is what the assignment has so far."""
        self.ids: dict[str, str] = {}  # by the record's key, as are the next two
        self.unclear: dict[str, str] = {}  # why there is no id
        self.misfiled: dict[str, str] = {}  # the roster's id, for work filed under another before
        self.by_name: list[str] = []
        self._roster = roster
        self._taken = {student.casefold() for student, record in filed.items() if record}
        self._earlier = {(r.lms, r.key): student for student, r in filed.items() if r}
        # An attachment keeps its id when Canvas lifts the anonymity.
        self._unmasked = {r.attempt: student for student, r in filed.items() if r and r.anonymous}
        # Identifiers go first for everyone, so that no namesake can take another's place.
        for step in (self._as_before, self._by_identifier, self._by_name, self._as_new):
            settled = self.ids.keys() | self.unclear.keys()
            waiting = [(record, person) for record, person in people if record.key not in settled]
            self._names = Counter(_name(*pair) for pair in waiting)
            for record, person in waiting:
                try:
                    if student := step(record, person):
                        self.ids[record.key] = student
                        self._taken.add(student.casefold())
                except UnclearPerson as why:
                    self.unclear[record.key] = str(why)

    def _as_before(self, record: Record, person: Person) -> str | None:
        student = self._earlier.get((record.lms, record.key))
        if not student and record.lms == CANVAS and record.attempt:
            student = self._unmasked.get(record.attempt)
        if student:
            with suppress(UnclearPerson):
                listed = self._roster.by_identifier(record, person)
                if listed and listed != student:
                    self.misfiled[record.key] = listed
        return student

    def _by_identifier(self, record: Record, person: Person) -> str | None:
        student = self._roster.by_identifier(record, person)
        if student and student.casefold() in self._taken:
            raise UnclearPerson(f"the roster has {student} for this person, and for another too")
        return student

    def _by_name(self, record: Record, person: Person) -> str | None:
        free = {id for id in self._roster.namesakes(record, person) if self._is_free(id)}
        if not free:
            return None
        if len(free) > 1 or self._names[_name(record, person)] > 1:
            raise UnclearPerson(f"several have this name, and the roster has {_listed(free)}")
        student = free.pop()
        if self._roster.is_another(student, record, person):
            raise UnclearPerson(f"{student} has this name, but another e-mail or lms_user_id")
        self.by_name.append(student)
        return student

    def _as_new(self, record: Record, person: Person) -> str:
        wishes = _wishes(record, has_namesake=self._names[_name(record, person)] > 1)
        spares = (f"{wishes[-1]}-{number}" for number in itertools.count(2))
        return next(
            id
            for id in itertools.chain(wishes, spares)
            if id and self._is_free(id) and not self._roster.is_another(id, record, person)
        )

    def _is_free(self, id: str) -> bool:
        return id.casefold() not in self._taken


def _name(record: Record, person: Person) -> str:
    return squeezed(person.name or record.name)


def _listed(ids: set[str]) -> str:
    return " and ".join(sorted(ids))


def _wishes(record: Record, has_namesake: bool) -> list[str]:
    if record.lms == BLACKBOARD:
        safe = re.fullmatch(r"\w[\w.@-]{0,99}(?<!\.)", record.key, re.ASCII)
        return [record.key if safe else slug(record.key) or "student"]
    name, numbered = slug(record.name), "-".join(filter(None, map(slug, (record.name, record.key))))
    # Moodle's number changes with each assignment, so it is used only where the name will not do.
    return [numbered] if record.lms == CANVAS or has_namesake else [name, numbered]
