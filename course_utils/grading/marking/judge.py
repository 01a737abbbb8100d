"""Deciding the marks of one rebuilt notebook, cell by cell as it runs."""

import hashlib
import signal
from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any, NoReturn

from course_utils.checks.outcome import Check, Outcome, explain
from course_utils.checks.student import Stopped, Student, StudentError
from course_utils.grading.repair.match_cells import is_blank
from course_utils.grading.repair.rebuild import Piece
from course_utils.grading.sandbox.session import Ran, Session
from course_utils.model.assignment import Cell
from course_utils.model.jobs import Job
from course_utils.model.results import Mark, Note, Result, Status

MAX_OUTPUT_MB = 32  # of one notebook
CHECK_SECONDS = 120  # of the checker's own work on one check

RunCheck = Callable[[Check, Student], Outcome]
Faults = Callable[[Cell], set[str]]  # what goes wrong in a cell with the instructor's solution


class Marking:
    def __init__(self, session: Session, job: Job, run_check: RunCheck, faults: Faults) -> None:
        self._session, self._job, self._run_check, self._faults = session, job, run_check, faults
        self.result = Result([])
        self.runs: dict[int, Ran] = {}  # by position in the notebook
        self.faults: dict[str, set[str]] = {}  # by cell id
        self._output_left = MAX_OUTPUT_MB * 2**20
        self._failed_answers: dict[str, Outcome] = {}
        self._failed_lines: list[str] = []
        self._broken_setup = ""
        self._share_for_demos = 1.0

    def run(self, pieces: list[Piece]) -> None:
        self._digest_answers(pieces)
        for position, piece in enumerate(pieces):
            cell = piece.cell
            if cell and cell.id in self._job.skip:
                continue
            seconds = self._job.cell_seconds or (
                cell.seconds if cell else self._session.cell_seconds
            )
            if cell and cell.role == "test" and not cell.manual:
                self._test(position, cell, seconds)
                if self._job.until_first_loss and self.result.marks[-1].status != "passed":
                    return
            elif piece.kind == "code" and piece.source.strip():
                self._plain(position, piece, seconds)
        for cell in {piece.cell.id: piece.cell for piece in pieces if piece.cell}.values():
            if cell.manual and cell.points is not None:
                blank = self.result.answers.get(cell.name) == ""
                verdict: Any = (0.0, "blank") if blank else (None, "manual")
                self.result.marks.append(Mark(cell.name, cell.name, cell.points, *verdict))

    def _digest_answers(self, pieces: list[Piece]) -> None:
        answers = self.result.answers
        for piece in pieces:
            if piece.cell and piece.cell.role == "answer":
                so_far = answers.setdefault(piece.cell.name, "")
                if not is_blank(piece.source, piece.cell):
                    digest = hashlib.sha256((so_far + piece.source).encode())
                    answers[piece.cell.name] = digest.hexdigest()[:16]

    def _keep(self, position: int, ran: Ran, label: str) -> None:
        self._output_left -= sum(len(text) for _, data in ran.outputs for text in data.values())
        if self._output_left < 0 and ran.outputs:
            ran.outputs, ran.cut = [], True
        if ran.cut:
            self._note("limit", f"The output of {label} was cut short. That costs no marks.")
        self.runs[position] = ran

    def _note(self, kind: Any, text: str) -> None:
        if Note(kind, text) not in self.result.notes:
            self.result.notes.append(Note(kind, text))

    def _note_limit(self, label: str, detail: str) -> None:
        if not any(note.text.endswith(detail) for note in self.result.notes):
            self._note("limit", f"From {label}: {detail}")

    def _plain(self, position: int, piece: Piece, seconds: float) -> None:
        cell = piece.cell
        demo = bool(cell and cell.slow and not cell.capstone and cell.role != "answer")
        ran = self._session.run(piece.source, seconds * (self._share_for_demos if demo else 1))
        if demo and isinstance(ran.error, Stopped) and ran.error.over_limit:
            self._share_for_demos = 0.1  # slow code would sit out every one, for no marks
        label = cell.name if cell and cell.name else f"cell {position + 1}"
        self._keep(position, ran, label)
        if cell and cell.role == "answer":
            self._failed_answers.pop(cell.name, None)
        if ran.error is None:
            return
        outcome = replace(explain(f"The cell {label} runs", ran.error), subject="cell")
        if cell and cell.role == "answer":
            self._failed_answers[cell.name] = outcome
        if outcome.verdict == "limit" or isinstance(ran.error, Stopped):
            self._note_limit(label, outcome.detail)
        elif outcome.verdict == "denied":
            if cell and cell.role != "answer" and self._also_with_solution(cell, str(ran.error)):
                self._broken_setup = f"the instructor's {label} fails here: {ran.error}"
            else:
                self._failed_lines.append(_failed_line(label, outcome))

    def _also_with_solution(self, cell: Cell, fault: str, ask: bool = True) -> bool:
        """Record a fault, and find out whether the instructor's solution has it too."""
        self.faults.setdefault(cell.id, set()).add(fault)
        return ask and fault in self._faults(cell)

    def _test(self, position: int, cell: Cell, seconds: float) -> None:
        assert cell.points is not None
        score = cell.points
        if cell.checks is None:
            ran = self._session.run(cell.source, seconds, _visible_lines(cell))
            self._keep(position, ran, cell.name)
            score, outcome = self._judge_ordinary(cell, cell.points, ran)
            outcomes = [outcome]
        else:
            outcomes = self._run_checks(cell, cell.checks, seconds)
        failures = [outcome for outcome in outcomes if outcome.verdict != "passed"]
        mark = Mark(cell.name, cell.exercise, cell.points, score, "passed", outcomes)
        self.result.marks.append(mark)
        if failures:
            self._fail(cell, mark, failures, partial=0 < score < cell.points)

    def _fail(self, cell: Cell, mark: Mark, failures: list[Outcome], partial: bool) -> None:
        cause = self._failed_answers.get(mark.exercise)
        if cause and cause.verdict != "blank":
            mark.outcomes.insert(0, cause)
        verdicts = {outcome.verdict for outcome in mark.outcomes}
        broken = [o.staff_detail for o in failures if o.verdict == "broken"]
        status: Status = "partial" if partial else "wrong"
        unfair = self._also_with_solution(cell, "marks lost", ask=bool(self._broken_setup))
        if broken or unfair:
            why = (
                self._broken_setup
                if unfair
                else f"the check in {mark.cell} is at fault ({broken[0]})"
            )
            self.result.problem = self.result.problem or why
            mark.score, mark.status = None, "ungraded"
            return
        if not partial and ("blank" in verdicts or self.result.answers.get(mark.exercise) == ""):
            status = "blank"
        elif "limit" in verdicts:
            status = "limit"
            detail = next(o.detail for o in mark.outcomes if o.verdict == "limit")
            self._note_limit(mark.cell, detail)
        mark.score, mark.status = mark.score if partial else 0.0, status
        if status != "blank":
            here = [_failed_line(mark.cell, o) for o in failures if o.verdict == "denied"]
            for line in self._failed_lines + here:
                self._note("flag", f"A failed line may have cost marks, in {line}")

    def _run_checks(self, cell: Cell, checks: list[Check], seconds: float) -> list[Outcome]:
        outcomes = []
        try:
            with self._session.allowance(seconds) as student:
                for check in checks:
                    outcomes.append(self._within_own_limit(check, student))
                    if outcomes[-1].verdict in ("blank", "limit") or not self._session.alive:
                        break
        except Stopped as stop:
            outcomes.append(
                replace(explain(f"The checks of {cell.name} run", stop), subject="cell")
            )
        if outcomes[-1].verdict == "limit":
            self._session.close()
        return [self._settle(cell, outcome) for outcome in outcomes]

    def _within_own_limit(self, check: Check, student: Student) -> Outcome:
        signal.signal(signal.SIGPROF, _too_slow)
        signal.setitimer(signal.ITIMER_PROF, CHECK_SECONDS)
        try:
            return self._run_check(check, student)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def _settle(self, cell: Cell, outcome: Outcome) -> Outcome:
        """A check that raised is the student's fault only if it does not raise on the solution."""
        if outcome.verdict != "unusable":
            return outcome
        if self._also_with_solution(cell, outcome.title):
            return Outcome(
                outcome.title, "broken", "The check itself failed.", "", [], outcome.staff_detail
            )
        self._note("flag", f"{cell.name} could not use the answer ({outcome.staff_detail}).")
        return outcome

    def _judge_ordinary(self, cell: Cell, points: float, ran: Ran) -> tuple[float, Outcome]:
        title = f"The tests of {cell.name} pass"
        broken = Outcome(title, "broken", "The test itself failed.")
        if isinstance(ran.error, StudentError):
            outcome = explain(title, ran.error)
            if "AssertionError" in ran.error.kinds:
                message = (
                    str(ran.error).partition(": ")[2] or "A test does not hold for your answer."
                )
                outcome = replace(explain(title, AssertionError(message)), frames=outcome.frames)
            elif outcome.verdict in ("wrong", "denied") and self._also_with_solution(
                cell, str(ran.error)
            ):
                outcome = replace(broken, staff_detail=str(ran.error))
            return 0, outcome
        if ran.error is not None:
            return 0, explain(title, ran.error)
        if ran.value is False:
            return 0, Outcome(title, "wrong", "The test came out False.")
        if ran.value is None or ran.value is True or ran.value == points:
            return points, Outcome(title)
        if not 0 <= ran.value <= points:
            why = f"it ends in the number {ran.value}, but is worth 0 to {points:g} points"
            return 0, replace(broken, staff_detail=why)
        detail = f"The test gave {ran.value:g} of its {points:g} points."
        return float(ran.value), Outcome(title, "wrong", detail)


def _failed_line(label: str, outcome: Outcome) -> str:
    line = "".join(f" at `{frame.partition(': ')[2]}`" for frame in outcome.frames[-1:])
    return f"{label}{line}. {outcome.detail}"


def _too_slow(*_: object) -> NoReturn:
    raise TimeoutError(f"the check's own work took over {CHECK_SECONDS} seconds")


def _visible_lines(cell: Cell) -> str:
    """The test's source with its hidden lines left empty, so that line numbers still agree."""
    lines, released = cell.source.split("\n"), cell.released.split("\n")
    shown = [""] * len(lines)
    for start, _, size in SequenceMatcher(None, lines, released, False).get_matching_blocks():
        shown[start : start + size] = lines[start : start + size]
    return "\n".join(shown)
