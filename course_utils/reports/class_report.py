"""`course report`: how a class did on one assignment, and who needs a TA."""

import base64
import hashlib
import os
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from course_utils.checks.outcome import Outcome
from course_utils.classroom.course import Course
from course_utils.classroom.standing import CellStanding, NotebookStanding, Standing
from course_utils.classroom.standings import standings
from course_utils.reports import pages

MISTAKES_SHOWN = 10
BINS = 10

_NUMBER = re.compile(r"(?<![\w./])[-+]?\d+(\.\d+)?(e[-+]?\d+)?(?![\w/])")


@dataclass
class Mistake:
    exercise: str
    check: str
    kind: str  # the hint or the exception, without its numbers
    examples: dict[str, Outcome] = field(default_factory=dict)  # by student

    @property
    def clue(self) -> str:
        clues = {_clue(outcome) for outcome in self.examples.values()}
        return clues.pop() if len(clues) == 1 else self.kind


@dataclass
class Rates:
    """How many students are in each state, for an exercise and for each of its checks."""

    whole: Counter[str] = field(default_factory=Counter)
    checks: dict[tuple[str, str], Counter[str]] = field(default_factory=dict)


def write_report(course: Course, assignment: str, path: Path) -> list[Standing]:
    everyone = list(standings(course, assignment))
    scores = [standing.score for standing in everyone if standing.score is not None]
    points = everyone[0].max_score if everyone else 0
    script = (files(__package__) / "templates" / "sort.js").read_text("utf-8")
    page = pages.render(
        "report.html",
        assignment=assignment,
        written=datetime.now().astimezone(),
        everyone=everyone,
        points=points,
        scores=scores,
        mean=statistics.fmean(scores) if scores else None,
        median=statistics.median(scores) if scores else None,
        histogram=_histogram(scores, points),
        attention=_attention(everyone),
        rates=_rates(everyone),
        mistakes=_mistakes(everyone)[:MISTAKES_SHOWN],
        links={s.student: _links(course, assignment, s, path.parent) for s in everyone},
        judged=_judged,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8", errors="replace")
    return everyone


def _links(course: Course, assignment: str, standing: Standing, start: Path) -> dict[str, str]:
    folder = Path(os.path.relpath(course.folder("feedback", assignment, standing.student), start))
    return {
        name: quote(os.fsencode((folder / f"{name}.html").as_posix()))
        for name, notebook in _current(standing).items()
        if notebook.result
    }


def _current(standing: Standing) -> dict[str, NotebookStanding]:
    """Stale marks say nothing of the work as it is now."""
    return {name: notebook for name, notebook in standing.notebooks.items() if not notebook.stale}


def _histogram(scores: list[float], points: float) -> list[int]:
    counts = Counter(min(int(round(BINS * s / (points or 1), 6)), BINS - 1) for s in scores)
    return [counts[number] for number in range(BINS)]


def _attention(everyone: list[Standing]) -> dict[str, dict[str, list[str]]]:
    """By kind of need and then by reason: the students concerned."""
    needs: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for standing in everyone:
        for kind, reason in dict.fromkeys(_needs(standing)):
            needs[kind][reason].append(standing.student)
    return needs


def _needs(standing: Standing) -> Iterator[tuple[str, str]]:
    if standing.excused:
        return
    if not standing.submitted:
        yield "absent", "In the gradebook, with nothing handed in."
    if standing.problem:
        yield "ungraded", standing.problem
    for notebook in _current(standing).values():
        yield from ((n.kind, n.text) for n in (notebook.result.notes if notebook.result else ()))
        for name, cell in notebook.cells.items():
            if pages.state_of(cell) == "awaiting":
                yield "awaiting", f"{name} (changed since it was marked)" if cell.by_hand else name


def _judged(standing: Standing) -> Iterator[tuple[str, CellStanding]]:
    """The cells that the grader or a TA has reached, in order, each with its exercise."""
    for name, notebook in _current(standing).items():
        prefix = f"{name}: " if len(standing.notebooks) > 1 else ""
        for mark in notebook.result.marks if notebook.result else ():
            if (cell := notebook.cells.get(mark.cell)) and pages.state_of(cell) != "ungraded":
                yield prefix + mark.exercise, cell


def _rates(everyone: list[Standing]) -> dict[str, Rates]:
    rates: dict[str, Rates] = defaultdict(Rates)
    cases: dict[tuple[str, str], list[tuple[str, list[Outcome]]]] = defaultdict(list)
    for standing in everyone:
        by_exercise = defaultdict(list)
        for exercise, cell in _judged(standing):
            by_exercise[exercise].append(cell)
            if cell.mark and cell.mark.outcomes and cell.mark.status != "ungraded":
                cases[exercise, cell.mark.cell].append((cell.mark.status, cell.mark.outcomes))
        for exercise, cells in by_exercise.items():
            rates[exercise].whole[pages.state_of_all(cells)] += 1
    for (exercise, name), found in cases.items():
        titles = (o.title for _, outcomes in found for o in outcomes if o.subject == "check")
        for title in dict.fromkeys(titles):
            states = (_state_of_check(title, *case) for case in found)
            rates[exercise].checks[name, title] = Counter(states)
    return rates


def _state_of_check(title: str, status: str, outcomes: list[Outcome]) -> str:
    """A check that was not reached shares the fate of its cell."""
    verdicts = {outcome.verdict for outcome in outcomes if outcome.title == title}
    return "passed" if verdicts == {"passed"} else status


def _mistakes(everyone: list[Standing]) -> list[Mistake]:
    """One mistake fails many checks, so only an exercise's first failed cell counts, once."""
    found: dict[tuple[str, str, str], Mistake] = {}
    for standing in everyone:
        failed: dict[str, list[Outcome]] = {}
        for exercise, cell in _judged(standing):
            if cell.mark and cell.mark.status in ("wrong", "partial", "limit"):
                outcomes = [o for o in cell.mark.outcomes if o.verdict != "passed"]
                failed.setdefault(exercise, outcomes)
        for exercise, outcomes in failed.items():
            outcome = max(outcomes, key=lambda outcome: len(_clue(outcome)))
            key = exercise, outcome.title, _NUMBER.sub("…", _clue(outcome))
            found.setdefault(key, Mistake(*key)).examples[standing.student] = outcome
    return sorted(found.values(), key=lambda mistake: -len(mistake.examples))


def _clue(outcome: Outcome) -> str:
    if outcome.exception:
        return f"Your code raised {outcome.exception}."
    return outcome.detail if outcome.verdict == "limit" else outcome.hint
