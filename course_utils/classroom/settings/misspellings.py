"""Finds a misspelt setting, which traitlets would pass over with a warning or in silence."""

import difflib
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from traitlets.config import Config, Configurable
from traitlets.config.loader import LazyConfigValue


def find_misspelling(config: Config, ours: list[Any]) -> str:
    """A message about the first one, or nothing.

    Our own sections take no unknown option. Others may hold options that are outdated or belong to
    a plugin, so there an unknown name is a mistake only if it is nearly a known one.
    """
    known = _options_by_section()
    our_names = [section.__name__ for section in ours]
    for section, values in config.items():
        options = list(_options(values))
        if section not in known:
            meant = _nearest(section, our_names, 0.8)
            if meant and options:
                return f"There is no setting {section}.{options[0]}. Is it {meant}.{options[0]}?"
            continue
        for option in options:
            if option in known[section]:
                continue
            if meant := _nearest(option, known[section], 0.85):
                return f"There is no setting {section}.{option}. Is it {section}.{meant}?"
            if section in our_names:
                choices = ", ".join(sorted(known[section]))
                return f"There is no setting {section}.{option}. {section} has: {choices}."
    return ""


def _options(section: Any) -> Iterator[str]:
    # `c.grader.workers = 2` sets an attribute of a stand-in for the value of `c.grader`.
    names = vars(section) if isinstance(section, LazyConfigValue) else section
    for name in names if isinstance(names, Mapping) else ():
        if not name.startswith("_") and not isinstance(names[name], Config):
            yield name


def _nearest(name: str, choices: Iterable[str], likeness: float) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    found = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[found[0]] if found else ""


def _options_by_section() -> dict[str, set[str]]:
    """A section also configures its class's subclasses."""
    known: dict[str, set[str]] = defaultdict(set)
    pending: list[Any] = [Configurable]
    while pending:
        kind = pending.pop()
        pending += kind.__subclasses__()
        for section in kind.section_names():
            known[section] |= _own_options(kind)
    return known


@functools.cache
def _own_options(kind: Any) -> set[str]:
    return set(kind.class_trait_names(config=True))
