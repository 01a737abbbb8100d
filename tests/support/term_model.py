"""What the scores of a small term should be, worked out with none of the grader's code.

Each assignment has one test and one essay. Times are hours after the start of the term.
"""

import math
from dataclasses import dataclass, field

STUDENTS = ("alpha", "beta", "gamma")
GRACE_HOURS, PERCENT_PER_DAY, CUTOFF_DAYS, FREE_DAYS = 1, 10, 4, 2


@dataclass(frozen=True)
class Source:
    test_points: int = 4
    essay_points: int = 2
    strict: bool = False  # the test also fails the sloppy answer
    data: int = 0  # the version of a file that it supplies


@dataclass(frozen=True)
class Work:
    code: str  # right, sloppy, wrong or corrupt
    essay: str


@dataclass
class Mark:
    value: float
    essay: str
    points: int
    in_doubt: bool = False  # its points moved, or a run was killed: a second look may be asked for


@dataclass
class Student:
    work: Work | None = None
    time: int | None = None
    graded: tuple[Work, Source] | None = None
    mark: Mark | None = None
    extension: tuple[str, int] | None = None  # ("until", hour) or ("days", number)
    excused: bool = False


@dataclass
class Assignment:
    due: int
    source: Source = Source()
    in_gradebook: Source = Source()
    students: dict[str, Student] = field(default_factory=lambda: {s: Student() for s in STUDENTS})

    @property
    def points(self):
        return self.in_gradebook.test_points + self.in_gradebook.essay_points

    def update_gradebook(self):
        for student in self.students.values():
            if student.mark and self.source.essay_points != self.in_gradebook.essay_points:
                student.mark.in_doubt = True
        self.in_gradebook = self.source

    def autograde(self, names):
        self.update_gradebook()
        for student in map(self.students.get, names):
            student.graded = student.work, self.source

    def is_graded(self, student):
        points = [(s.test_points, s.essay_points) for s in (self.source, self.in_gradebook)]
        is_current = student.graded == (student.work, self.source) and points[0] == points[1]
        return is_current and student.work.code != "corrupt"

    def hours_late(self, student):
        deadline = self.due
        match student.extension:
            case "until", hour:
                deadline = max(hour, self.due)
            case "days", days:
                deadline += 24 * days
        if student.work is None or student.time is None or student.excused:
            return 0
        return max(0, student.time - deadline - GRACE_HOURS)


class Term:
    def __init__(self, **due):
        self.assignments = {name: Assignment(hour) for name, hour in due.items()}

    def shares_kept(self, who):
        """By assignment, the share of the score that lateness leaves; and the free days used."""
        shares, free = {}, FREE_DAYS
        for name, assignment in sorted(self.assignments.items(), key=lambda a: (a[1].due, a[0])):
            days = math.ceil(assignment.hours_late(assignment.students[who]) / 24)
            used = min(days, free) if days <= CUTOFF_DAYS else 0
            shares[name] = 1 - (days - used) * PERCENT_PER_DAY / 100 if days <= CUTOFF_DAYS else 0
            free -= used
        return shares, FREE_DAYS - free

    def standing(self, name, who):
        """The statuses that are right, and the score so far."""
        assignment = self.assignments[name]
        student, source = assignment.students[who], assignment.source
        if student.excused:
            return {"excused"}, None
        if student.work is None:
            return {"not graded" if student.graded else "no submission"}, None
        if not assignment.is_graded(student):
            return {"not graded"}, None
        passes = student.work.code == "right" or (
            student.work.code == "sloppy" and not source.strict
        )
        mark = student.mark
        raw = source.test_points * passes + min(mark.value if mark else 0, source.essay_points)
        score = raw * self.shares_kept(who)[0][name]
        if not mark or (mark.essay, mark.points) != (student.work.essay, source.essay_points):
            return {"awaiting marking"}, score
        return {"graded", "awaiting marking"} if mark.in_doubt else {"graded"}, score
