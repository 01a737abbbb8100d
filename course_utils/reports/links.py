"""The addresses that a page links to when the marking desk serves it."""

from typing import Protocol


class Links(Protocol):
    """For one assignment. Each method returns an address that is ready for an `href`."""

    def desk(self) -> str: ...

    def report(self) -> str: ...

    def student(self, student: str) -> str:
        """All of a student's marks, where flags are resolved."""

    def feedback(self, student: str, notebook: str) -> str: ...

    def question(self, notebook: str, cell: str) -> str: ...
