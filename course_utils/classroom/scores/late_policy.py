"""What lateness costs: `c.LatePolicy`, or else nbgrader's late-submission plugin."""

import copy
import math
from dataclasses import dataclass
from typing import Any

from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from traitlets import Dict, Enum, Float, Int, TraitError
from traitlets.config import Config, Configurable
from traitlets.config.loader import DeferredConfigList, DeferredConfigString

from course_utils.classroom.course import Course, refuse_unknown
from course_utils.model.errors import GradingError

MINUTE, HOUR, DAY = 60, 3600, 86400
Options = dict[str, dict[str, Any]]  # settings from a command line, as text, by section


class LatePolicy(Configurable):
    """The settings under `c.LatePolicy` in nbgrader_config.py."""

    grace_minutes = Float(0, min=0, help="This much lateness is not counted.").tag(config=True)
    percent_per_day = Float(0, min=0, max=100, help="For each day begun.").tag(config=True)
    percent_per_hour = Float(0, min=0, max=100, help="For each hour begun.").tag(config=True)
    percent_of = Enum(
        ("score", "points"), "score", help="Of the score earned, or of the assignment's points."
    ).tag(config=True)
    cutoff_days = Float(None, min=0, allow_none=True, help="Later work scores 0.").tag(config=True)
    free_days = Int(0, min=0, help="Each student's free late days for the term.").tag(config=True)
    max_free_days = Int(
        None, min=0, allow_none=True, help="How many of them one assignment may use."
    ).tag(config=True)
    assignments = Dict(value_trait=Dict(), help="Other settings, by assignment.").tag(config=True)


@dataclass(frozen=True)
class Charge:
    """What is left of some lateness after the grace period and the free days."""

    seconds: float = 0
    free_days: int = 0
    cut_off: bool = False


class LateRule:
    """The policy of one assignment, with any options that autograde was given."""

    def __init__(self, course: Course, assignment: str, options: Options | None = None) -> None:
        config = _with_options(course.app.config, options or {})
        self.policy = policy = _policy_of(assignment, config)
        self._plugin = _plugin(course, config)
        self._percent = policy.percent_per_day or policy.percent_per_hour
        self._unit = "day" if policy.percent_per_day else "hour"
        if self._percent and self._plugin:
            raise GradingError(
                f"{assignment} has two late penalties: c.LatePolicy's percentage, and nbgrader's "
                f"{type(self._plugin).__name__}. Keep one."
            )
        self.costs_marks = bool(self._percent or self._plugin or policy.cutoff_days is not None)

    def usable(self, free_days: int) -> int:
        """How many of a student's remaining free days this assignment could use."""
        if not (self._percent or self._plugin):
            return 0
        limit = self.policy.max_free_days
        return free_days if limit is None else min(free_days, limit)

    def charge(self, seconds_late: float, free_days: int) -> Charge:
        seconds = max(0.0, seconds_late - self.policy.grace_minutes * MINUTE)
        if self.policy.cutoff_days is not None and seconds > self.policy.cutoff_days * DAY:
            return Charge(seconds, cut_off=True)
        used = min(math.ceil(seconds / DAY), self.usable(free_days))
        return Charge(max(0.0, seconds - used * DAY), used)

    def penalties(
        self, student: str, scores: list[float], points: float, charge: Charge
    ) -> list[float]:
        """One for each notebook's score. None is more than that score."""
        scores = [max(score, 0.0) for score in scores]
        if charge.cut_off:
            return scores
        if not charge.seconds:
            return [0.0] * len(scores)
        if self._plugin:
            return [self._ask_plugin(student, score, charge.seconds) for score in scores]
        share = self._total_percent(charge) / 100
        earned = sum(scores)
        if self.policy.percent_of == "points" and earned:
            share = min(1.0, share * points / earned)
        return [score * share for score in scores]

    def _ask_plugin(self, student: str, score: float, seconds: float) -> float:
        penalty = self._plugin.late_submission_penalty(student, score, seconds)
        return float(min(max(penalty or 0, 0), score))

    def _units(self, charge: Charge) -> int:
        return math.ceil(charge.seconds / (DAY if self._unit == "day" else HOUR))

    def _total_percent(self, charge: Charge) -> float:
        return min(100.0, self._units(charge) * self._percent)

    def steps(self, charge: Charge, free_days: int, score: float, points: float) -> list[str]:
        """The arithmetic in sentences, for a student who had `free_days` left before."""
        policy, steps = self.policy, []
        if policy.grace_minutes:
            steps.append(f"The grace period takes off {duration(policy.grace_minutes * MINUTE)}.")
        if charge.cut_off:
            limit = duration(policy.cutoff_days * DAY) if policy.cutoff_days else ""
            late = f"more than {limit} late" if limit else "late"
            return [*steps, f"Work that is {late} scores 0."]
        if charge.free_days:
            used, left = _count(charge.free_days, "free late day"), free_days - charge.free_days
            steps.append(f"This uses {used}, which leaves you {left} of {policy.free_days}.")
        if charge.seconds and self._percent:
            percent = self._total_percent(charge)
            base, which = (score, "you earned")
            if policy.percent_of == "points":
                base, which = (points, "it is worth")
            steps.append(
                f"The lateness that counts is {duration(charge.seconds)}. Each {self._unit} begun "
                f"costs {self._percent:g}%, so {_count(self._units(charge), self._unit)} "
                f"{'costs' if self._units(charge) == 1 else 'cost'} {percent:g}%."
            )
            amount = round(base * percent / 100, 2)
            steps.append(f"{percent:g}% of the {base:g} points that {which} is {amount:g}.")
            if amount > score:
                steps.append("No score goes below 0.")
        return steps


def _policy_of(assignment: str, config: Config) -> LatePolicy:
    where = f"c.LatePolicy.assignments[{assignment!r}]"
    own = LatePolicy(config=config).assignments.get(assignment, {})
    settable = set(LatePolicy.class_trait_names(config=True)) - {"free_days", "assignments"}
    refuse_unknown(where, own, settable, "setting")
    rates = {"percent_per_day": 0, "percent_per_hour": 0}
    if own.keys() & rates.keys():  # its own rate replaces the course's, in either unit
        own = rates | own
    try:
        policy = LatePolicy(config=config, **own)
    except TraitError as error:
        raise GradingError(f"{where}: {error}") from None
    if policy.percent_per_day and policy.percent_per_hour:
        raise GradingError("c.LatePolicy: give percent_per_day or percent_per_hour, not both.")
    return policy


def _plugin(course: Course, config: Config) -> Any:
    """nbgrader's plugin as the course configures it, or None if it never takes a mark."""
    step = AssignLatePenalties(parent=course.app, config=config)
    plugin = step.plugin_class(parent=step)
    is_idle = type(plugin) is LateSubmissionPlugin and plugin.penalty_method == "none"
    return plugin if step.enabled and not is_idle else None


def late_options(course: Course, command_line: dict[str, Any]) -> Options:
    """Those of a command line's settings that are about lateness."""
    plugin = AssignLatePenalties(parent=course.app).plugin_class
    sections = {"LatePolicy", "AssignLatePenalties", plugin.__name__, "LateSubmissionPlugin"}
    options: Options = {}
    for section in sorted(sections & command_line.keys()):
        for name, value in command_line[section].items():
            text = list(map(str, value)) if isinstance(value, list) else str(value)
            options.setdefault(section, {})[name] = text
    return options


def _with_options(config: Config, options: Options) -> Config:
    config = copy.deepcopy(config)
    for section, settings in options.items():
        for name, text in settings.items():
            unparsed = DeferredConfigList if isinstance(text, list) else DeferredConfigString
            config[section][name] = unparsed(text)
    return config


def duration(seconds: float) -> str:
    """Such as "1 day 2 hours". Any part of a second counts as one."""
    left, parts = math.ceil(seconds), []
    for unit, size in (("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", 1)):
        number, left = divmod(left, size)
        if number:
            parts.append(_count(number, unit))
    return " ".join(parts) or "0 seconds"


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}" if number == 1 else f"{number} {thing}s"
