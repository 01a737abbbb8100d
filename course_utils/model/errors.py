"""The two ways in which grading gives up: on a whole command, or on one submission."""

from typing import Literal

# What is wrong with the files, where the student can put it right by handing in again.
Cause = Literal["no_notebook", "empty", "no_cells", "pdf", "not_json", "foreign", "too_large"]


class GradingError(Exception):
    """Something that stops a command, with a message for the instructor."""


class Unreadable(Exception):
    """The reason that a submission, or one notebook of it, cannot be graded."""

    def __init__(self, message: str, *causes: Cause) -> None:
        super().__init__(message)
        self.causes = causes
