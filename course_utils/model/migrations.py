"""Bringing a stored result of an earlier format up to the current one."""

import re
from typing import Any

_CAUSES = {
    "no notebook was handed in": "no_notebook",
    "it is empty": "empty",
    "it has no cells": "no_cells",
    "it is a PDF": "pdf",
    "it is cut short": "not_json",
    "none of its cells belongs": "foreign",
    "is over the limit of": "too_large",
}
_RAISED = re.compile(r"Your code raised (\w+)")
_ABOUT_A_CELL = re.compile(r"The cell .* runs|The checks of .* run")


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """The result, changed in place if it is of an earlier format."""
    if stored.get("format", 1) == 1:
        _from_format_1(stored)
    return stored


def _from_format_1(stored: dict[str, Any]) -> None:
    """Format 1 said in sentences what format 2 also keeps in fields."""
    outcomes = [outcome for mark in stored["marks"] for outcome in mark["outcomes"]]
    for outcome in outcomes:
        if raised := _RAISED.match(outcome["detail"]):
            outcome["exception"] = raised[1]
        if _ABOUT_A_CELL.fullmatch(outcome["title"]):
            outcome["subject"] = "cell"
    if not outcomes:
        stored["causes"] = [cause for words, cause in _CAUSES.items() if words in stored["problem"]]
    stored["format"] = 2
