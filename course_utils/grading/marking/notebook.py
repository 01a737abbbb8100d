"""Grading one notebook of one student: plan, run, judge, and write what the pages show."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from course_utils.grading.marking.executed_notebook import executed_notebook
from course_utils.grading.marking.judge import judge
from course_utils.grading.marking.machine import Machine
from course_utils.grading.marking.memory import Memory, Record, Runs
from course_utils.grading.marking.planned_run import PlannedRun
from course_utils.grading.marking.reference import Reference
from course_utils.grading.marking.run import Run
from course_utils.grading.marking.saved_run import saved_run
from course_utils.grading.marking.showing import Showing, showing, without_hidden_tests
from course_utils.grading.marking.veil import Veil
from course_utils.grading.planning.steps import Step
from course_utils.grading.repair.choose_files import Choice
from course_utils.grading.sandbox.session import Ran
from course_utils.model import syntax
from course_utils.model.assignment import Master
from course_utils.model.files import Files
from course_utils.model.results import Note, Result

_UNDEFINED = re.compile(r"'(\w+)' is not defined")


@dataclass
class Marked:
    result: Result
    notebook: bytes
    written: Files


@dataclass
class Notebook:
    master: Master
    choice: Choice
    steps: list[Step]
    machine: Machine

    def mark_saved_outputs(self) -> Marked:
        """For `--no-execute`."""
        run = saved_run(self.steps, self.choice.pieces)
        result = judge(self.choice.pieces, run, lambda test: None, self.machine)
        if any(step.code.shown is not None for step in self.steps):
            result.notes.append(Note("flag", "With --no-execute, no hidden test was run."))
        return self._finish(result, run, Showing(run.cells))

    def mark(
        self,
        planned: Callable[[bool], PlannedRun],
        reference: Reference,
        memory: Memory,
        draw: Callable[[list[Step]], Run] | None,
    ) -> Marked:
        """`planned(whole)` plans the student's run. Without `draw`, figures are left for later."""
        started = time.process_time()
        reference.learn(memory.solution)
        marking = planned(memory.runs_whole)
        run, result = self._run_and_judge(marking, reference)
        if not marking.whole and _may_need_more(marking, run, result, reference):
            marking, memory.runs_whole = planned(True), True
            run, result = self._run_and_judge(marking, reference)
        if marking.has_run:
            memory.seconds = run.cpu_seconds + time.process_time() - started
        result.seconds = memory.seconds
        result.demonstrations = {
            step.label: marking.plan.reasons.get(step.position, "every cell is run")
            for step in run.steps
            if step.is_demo
        }
        shown = self._show(marking, run, memory, draw)
        result.undrawn = bool(shown.to_draw) and not result.problem
        memory.own, memory.solution = marking.current(), reference.memory()
        if marking.ran_out_of_time:  # then each step's result depends on all the others
            memory.own = Runs()
        return self._finish(result, run, shown)

    def _run_and_judge(self, marking: PlannedRun, reference: Reference) -> tuple[Run, Result]:
        wanted = [s for s in self.steps if not s.is_demo or marking.plan.always_runs(s)]
        run = marking.get(wanted)
        return run, judge(self.choice.pieces, run, reference.of, self.machine)

    def _show(
        self,
        marking: PlannedRun,
        run: Run,
        memory: Memory,
        draw: Callable[[list[Step]], Run] | None,
    ) -> Showing:
        plan = marking.make_plan(whole=False) if marking.whole else marking.plan
        keys = set(plan.keys.values())
        memory.drawn = {key: record for key, record in memory.drawn.items() if key in keys}

        def drawn(step: Step) -> Ran | None:
            record = memory.drawn.get(plan.keys[step.position])
            return record.as_ran() if record else None

        shown = showing(self.steps, self.choice.pieces, run, drawn)
        if not (draw and shown.to_draw):
            return shown
        again = draw(without_hidden_tests(plan.needed_by(shown.to_draw), run))
        for step in again.steps:
            memory.drawn[plan.keys[step.position]] = Record.of(step, again)
        return showing(self.steps, self.choice.pieces, run, drawn)

    def _finish(self, result: Result, run: Run, shown: Showing) -> Marked:
        veil = Veil(self.steps)
        for mark in result.marks:
            mark.outcomes = [veil.outcome(outcome) for outcome in mark.outcomes]
        lost = {"", *(mark.exercise for mark in result.marks if mark.status != "passed")}
        result.notes[:0] = [note for note in self.choice.notes if note.if_lost_in in lost]
        notebook = executed_notebook(self.master, self.choice.pieces, result, shown, veil)
        return Marked(result, notebook, run.files)


def _may_need_more(marking: PlannedRun, run: Run, result: Result, reference: Reference) -> bool:
    """Could a mark have been lost to a cell that was left out, in a way that its code hid?"""
    lost = {mark.cell: mark for mark in result.marks if mark.status != "passed"}
    if lost and _misses_a_name(marking, run):
        return True
    for step in marking.steps:
        record = marking.record(step)
        if not (step.cell and step.is_test and step.label in lost):
            continue
        if record and record.after_a_gap:
            lacks_something = any(o.verdict == "denied" for o in lost[step.label].outcomes)
            solved = reference.of(step.cell)
            if lacks_something or (solved and solved.needs_every_cell):
                return True
    return False


def _misses_a_name(marking: PlannedRun, run: Run) -> bool:
    """Did a cell fail for want of a name that one which was left out defines?"""
    above: set[str] = set()
    for step in marking.steps:
        record = marking.record(step)
        failures = " ".join(run.failures(step)) if record and record.after_a_gap else ""
        if above.intersection(_UNDEFINED.findall(failures)):
            return True
        if record is None:
            above |= syntax.defined(step.code.source)
    return False
