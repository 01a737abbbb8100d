"""The two ways in which grading gives up: on a whole command, or on one submission."""


class GradingError(Exception):
    """Something that stops a command, with a message for the instructor."""


class Unreadable(Exception):
    """The reason that a submission, or one notebook of it, cannot be graded."""
