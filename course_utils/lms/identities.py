"""The student id under which a person's work is filed."""

import itertools
import re
from collections import Counter

from anyascii import anyascii

from course_utils.classroom.course import Course
from course_utils.model.lms_record import BLACKBOARD, CANVAS, Record, read_record


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", anyascii(text).lower()))[:60].rstrip("-")


def read_records(course: Course, assignment: str) -> dict[str, Record | None]:
    """For everyone in submitted/. None for work that came another way."""
    return {
        student: read_record(course.folder("submitted", assignment, student))
        for student in course.students(assignment)
    }


def student_ids(
    arrivals: list[Record], filed: dict[str, Record | None], lms_user_ids: dict[str, str | None]
) -> list[str]:
    """`filed` is what the assignment has so far, and `lms_user_ids` the gradebook's roster."""
    known = {(r.lms, r.key): student for student, r in filed.items() if r}
    # An attachment keeps its id when Canvas lifts the anonymity.
    unmasked = {r.attempt: student for student, r in filed.items() if r and r.anonymous}
    roster = {key: student for student, key in lms_user_ids.items() if key}
    taken = {student.casefold() for student, record in filed.items() if record}
    namesakes = Counter(slug(record.name) for record in arrivals)
    ids = []
    for record in arrivals:
        student = known.get((record.lms, record.key))
        if not student and record.lms == CANVAS and record.attempt:
            student = unmasked.get(record.attempt)
        if not student:
            listed = roster.get(record.key) if record.lms == CANVAS else None
            wishes = _wishes(record, namesakes[slug(record.name)] > 1)
            spares = (f"{wishes[-1]}-{number}" for number in itertools.count(2))
            options = itertools.chain([listed], wishes, spares)
            student = next(name for name in options if name and name.casefold() not in taken)
            taken.add(student.casefold())
        ids.append(student)
    return ids


def _wishes(record: Record, has_namesake: bool) -> list[str]:
    if record.lms == BLACKBOARD:
        safe = re.fullmatch(r"\w[\w.@-]{0,99}(?<!\.)", record.key, re.ASCII)
        return [record.key if safe else slug(record.key) or "student"]
    name, numbered = slug(record.name), "-".join(filter(None, map(slug, (record.name, record.key))))
    # Moodle's number changes with each assignment, so it is used only where the name will not do.
    return [numbered] if record.lms == CANVAS or has_namesake else [name, numbered]
