"""The desk's addresses. They hold an alias in place of a student's id."""

from dataclasses import dataclass
from urllib.parse import quote

from course_utils.model.fingerprint import digest


def alias_of(assignment: str, student: str) -> str:
    """It differs between assignments, so that a TA does not come to know it."""
    return digest(assignment, student)[:10]


@dataclass
class Addresses:
    """The `Links` of the report and the feedback pages."""

    base: str
    assignment: str

    def desk(self) -> str:
        return self._to("in") if self.assignment else self.base

    def report(self) -> str:
        return self._to("pages", "report")

    def student(self, student: str) -> str:
        return self._to("in", "student", alias_of(self.assignment, student))

    def feedback(self, student: str, notebook: str) -> str:
        return self._to("pages", "feedback", alias_of(self.assignment, student), notebook)

    def question(self, notebook: str, cell: str) -> str:
        return self._to("in", "mark", notebook, cell)

    def _to(self, folder: str, *parts: str) -> str:
        path = "/".join(quote(part, safe="") for part in (self.assignment, *parts))
        return f"{self.base}{folder}/{path}"
