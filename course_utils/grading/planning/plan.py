"""Which cells each cell needs, and a key for each that changes when any of those does."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from course_utils.checks.seeding import STREAMS
from course_utils.grading.planning.effects import Effects, effects_of, imports_of
from course_utils.grading.planning.steps import Step
from course_utils.grading.planning.uses import ANYTHING, WORLD
from course_utils.model.fingerprint import digest


class Observed(Struct, frozen=True, omit_defaults=True):
    """What a cell's code does not tell, and running it does."""

    drew: frozenset[str] = frozenset()  # the global random generators that it used
    reached: frozenset[str] = frozenset()  # the notebook's names that its checks asked for

    def __or__(self, other: "Observed") -> "Observed":
        return Observed(self.drew | other.drew, self.reached | other.reached)


@dataclass
class _Needs:
    """Optional steps, by position. The others above a step are always needed."""

    to_run: set[int] = field(default_factory=set)  # for its variables to be there and right
    to_match: set[int] = field(default_factory=set)  # for its random numbers to be the same too

    def add(self, other: "_Needs") -> None:
        self.to_run |= other.to_run
        self.to_match |= other.to_match


class Plan:
    """`content` digests what a step runs, and `observed` has what is known of it from runs.

    With `whole`, every step needs all those above it.
    """

    def __init__(
        self,
        steps: list[Step],
        content: Callable[[Step], str],
        observed: Callable[[Step], Observed],
        whole: bool = False,
    ) -> None:
        self.steps = steps
        self.keys: dict[int, str] = {}
        self.reasons: dict[int, str] = {}  # why a demonstration is needed, if it is
        self._always: set[int] = set()
        self._needs: dict[int, set[int]] = {}
        self._trace(_Variables(steps), observed, whole)
        contents = {step.position: content(step) for step in steps}
        above = ""
        for position, own in contents.items():
            optional = [self.keys[other] for other in sorted(self._needs[position])]
            self.keys[position] = digest(above, optional, own)[:32]
            if position in self._always:
                above = self.keys[position]

    def always_runs(self, step: Step) -> bool:
        return step.position in self._always

    def needed_by(self, wanted: Collection[Step]) -> list[Step]:
        """The wanted steps and all that they need, in order."""
        last = max(step.position for step in wanted)
        chosen = {position for position in self._always if position <= last}
        for step in wanted:
            chosen |= {step.position, *self._needs[step.position]}
        return [step for step in self.steps if step.position in chosen]

    def served_by(self, ran: list[Step]) -> list[Step]:
        """Those of these steps that had all that they need among them."""
        positions = {step.position for step in ran}
        first_gap = min(self._always - positions, default=float("inf"))
        return [s for s in ran if s.position < first_gap and self._needs[s.position] <= positions]

    def _trace(
        self, variables: "_Variables", observed: Callable[[Step], Observed], whole: bool
    ) -> None:
        # Each name, and each random stream, with what is needed for it to be as in a whole run.
        sources: dict[str, _Needs] = defaultdict(_Needs)
        background: set[int] = set()
        demos = {step.position for step in self.steps if step.is_demo}
        for step in filter(variables.cannot_follow, self.steps):
            self._explain(demos, f"{step.label} may use any variable, figure or file")
            whole = True
        for step in self.steps:
            position, seen = step.position, observed(step)
            reads, changes, seeds = variables.touched_by(step, seen.reached)
            needs = _Needs()
            for name in sorted(reads):
                needs.add(sources[name])
                if not step.is_demo and (among := sources[name].to_run & demos):
                    self._explain(among, f"{step.label} {_use_of(name)}")
            for stream in seen.drew - seeds:
                needs.to_match |= sources[_stream(stream)].to_match
            self._needs[position] = background | (needs.to_match if step.is_test else needs.to_run)
            if step.is_test:
                self._explain(needs.to_match & demos, f"{step.label} depends on its random draws")
            if WORLD in changes:
                self._explain({position} & demos, "it may write a file or change a setting")
            if whole or not step.is_optional or WORLD in changes:
                self._always.add(position)
                background |= needs.to_run
            else:
                needs.add(_Needs({position}, {position}))
            for stream in seeds:
                sources[_stream(stream)] = _Needs()
            streams = () if step.has_checks else map(_stream, STREAMS)  # checks put them back
            for name in (*changes, *streams):
                sources[name].add(needs)

    def _explain(self, positions: Iterable[int], reason: str) -> None:
        for position in positions:
            self.reasons.setdefault(position, reason)


class _Variables:
    """What the notebook's names may hold, as far as its cells have been read."""

    def __init__(self, steps: list[Step]) -> None:
        imports = imports_of(step.code.source for step in steps)
        self._effects = {
            step.position: Effects() if step.has_checks else effects_of(step.code.source, imports)
            for step in steps
        }
        self._changeable = {WORLD}.union(*(e.changeable for e in self._effects.values()))
        self._libraries = {name for name, _ in imports} - self._changeable
        # JAX keeps the value that a name had when it first traced a function.
        bound = Counter(name for effects in self._effects.values() for name in effects.binds)
        self._changeable |= {name for name in bound.keys() - self._libraries if bound[name] > 1}
        self._imported: set[str] = set()  # by cells that always run
        self._leads_to: dict[str, set[str]] = defaultdict(set)  # what it holds or calls on

    def cannot_follow(self, step: Step) -> bool:
        effects = self._effects[step.position]
        return any(ANYTHING in used for used in (effects.reads, *effects.definitions.values()))

    def touched_by(self, step: Step, reached: Collection[str]) -> tuple[set[str], ...]:
        """The names that the next step may read, those it may change, and the streams it seeds."""
        effects = self._effects[step.position]
        # Cells reuse names such as `model`, so each cell's own object gets a name of its own.
        fresh = effects.binds - effects.reads - effects.definitions.keys()
        own = {name: f"{name} of cell {step.position + 1}" for name in fresh}

        def objects(names: Iterable[str]) -> set[str]:
            return {own.get(name, name) for name in names}

        for name, its_object in own.items():
            self._leads_to[name].add(its_object)
        self._changeable |= objects(fresh & self._changeable)
        for name, used in effects.definitions.items():
            self._leads_to[name] |= used
        for name in (effects.holds.keys() | effects.captures.keys()) & self._changeable - {WORLD}:
            held = objects(effects.holds.get(name, ())) | effects.captures.get(name, set())
            self._leads_to[own.get(name, name)] |= held
        reads = _reach({*effects.reads, *objects(effects.reads_own), *reached}, self._leads_to)
        changes = (reads & self._changeable) | (effects.binds - self._imported)
        if not step.is_optional:
            self._imported |= effects.binds & self._libraries
        return reads | {WORLD}, changes, effects.seeds


def _reach(names: set[str], links: Mapping[str, set[str]]) -> set[str]:
    found, pending = set(names), list(names)
    while pending:
        new = links.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def _stream(name: str) -> str:
    return f"<{name}>"


def _use_of(name: str) -> str:
    if name == WORLD:
        return "may use any file or setting"
    return f"uses `{name.split()[0]}`"
