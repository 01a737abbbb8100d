"""Sorting a student's cells into answers, copies of the instructor's cells, and their own."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from rapidfuzz import fuzz

from course_utils.grading.repair.match_cells import (
    answer_names,
    between_neighbours,
    is_blank,
    match,
)
from course_utils.model import syntax
from course_utils.model.assignment import Cell
from course_utils.model.notebook_file import Written
from course_utils.model.results import Note
from course_utils.model.syntax import squeezed

_REWORDED = 75  # per cent alike, for a statement to count as an edit of the instructor's
_MOST_ADDITIONS = 50  # statements from one locked cell


class Sorting:
    """`i` counts the instructor's cells, and `j` the student's."""

    def __init__(self, written: list[Written], cells: list[Cell]) -> None:
        self.cells = cells
        self.notes: list[Note] = []
        self.written: list[Written] = []
        self.matches: dict[int, int] = {}
        self.copies: dict[int, list[int]] = defaultdict(list)
        self.wanted, self._unique = answer_names(cells), answer_names(cells, unique=True)
        given = (cell for cell in cells if cell.kind == "code" and cell.role != "answer")
        self._given = {name for cell in given for name in syntax.defined(cell.source)}
        self._needed = {n for w in written for n in syntax.used(w.code)}.union(
            *self.wanted.values()
        )
        found = match(written, cells)
        for j, mine in enumerate(written):
            self._take(mine, found.get(j))
        for i in self.wanted:
            self._release_reused_copies(i)
        answers = [i for i, cell in enumerate(cells) if cell.role == "answer"]
        for i in sorted(answers, key=lambda i: bool(self.copies[i])):
            self._adopt_strays(i, cells[i])

    def note(self, kind: Literal["repair", "flag"], text: str, if_lost_in: str = "") -> None:
        self.notes.append(Note(kind, text, if_lost_in))

    def own(self) -> list[int]:
        return [j for j, w in enumerate(self.written) if j not in self.matches and w.source.strip()]

    def filled(self, i: int) -> list[int]:
        return [j for j in self.copies[i] if not is_blank(self.written[j].source, self.cells[i])]

    def _take(self, mine: Written, i: int | None) -> None:
        if i is None:
            self.written.append(mine)
            return
        cell = self.cells[i]
        added = [Written("code", line) for line in self._additions(mine, cell)]
        self.written += added if cell.role == "test" else []
        self.matches[len(self.written)] = i
        self.copies[i].append(len(self.written))
        self.written += [mine] if cell.role == "test" else [mine, *added]
        if cell.name and mine.name != cell.name:
            self.note("repair", "Cells without metadata were matched by id or content.")

    def _additions(self, mine: Written, cell: Cell) -> Iterator[str]:
        """What a student added to a locked cell, short of altering what the instructor gave."""
        if (
            cell.role not in ("locked", "test")
            or cell.kind != "code"
            or is_blank(mine.source, cell)
        ):
            return
        theirs = [ast.unparse(statement) for statement in syntax.statements(cell.source)]
        added = [s for s in syntax.statements(mine.code) if ast.unparse(s) not in theirs]
        for statement in added[:_MOST_ADDITIONS]:
            line = ast.unparse(statement)
            new = syntax.defined(line)
            if isinstance(statement, ast.Import | ast.ImportFrom):
                yield line
            elif new & self._given:
                continue
            elif new & self._needed or (
                cell.role == "locked" and all(fuzz.ratio(line, t) < _REWORDED for t in theirs)
            ):
                yield line

    def _release_reused_copies(self, i: int) -> None:
        """A copy of an answer's cell, far below it, may have been used for something else."""
        for j in self.filled(i)[1:]:
            past = [self.matches[k] for k in range(self.copies[i][0], j) if k in self.matches]
            if any(self.cells[k].role == "test" for k in past):
                defines = syntax.defined(self.written[j].code)
                beside = next((k for k in reversed(past) if k in self.wanted), i)
                elsewhere = (
                    beside != i and not self.filled(beside) and defines & self.wanted[beside]
                )
                if self.wanted[i] and not defines & self.wanted[i] or elsewhere:
                    self.copies[i].remove(j)
                    del self.matches[j]

    def _adopt_strays(self, i: int, cell: Cell) -> None:
        """Find an answer that was typed somewhere else than in its cell."""
        sources = [self.written[j].source for j in self.filled(i)]
        finished = (source for source in sources if not still_raises(source, cell))
        missing = self.wanted.get(i, frozenset()).difference(*map(syntax.defined, finished))
        if sources and not missing:
            return
        gap = between_neighbours(i, self.matches, self.cells, len(self.written))
        strays = self._defining(i, missing, gap, has_answer=bool(sources)) if missing else []
        if not strays and not sources:
            strays = [j for j in self.own() if j in gap and self.written[j].kind == cell.kind]
            rivals = 0  # missing answers just below, whose cells lie in the same gap
            for k, other in enumerate(self.cells[i + 1 :], i + 1):
                if (other.role, other.kind) != ("answer", cell.kind) or self.copies[k]:
                    break
                rivals += 1
            if rivals and strays:
                if len(strays) != rivals + 1:
                    self.note("flag", f"It is unclear which cells answer {cell.name}.")
                strays = strays[:1]
        for j in strays:
            self.matches.setdefault(j, i)
            self.copies[i].append(j)
            self.note("repair", f"The answer to {cell.name} was taken from another cell.")

    def _defining(self, i: int, missing: frozenset[str], gap: range, has_answer: bool) -> list[int]:
        """Cells that define an answer's names: near it or, for names of its own, anywhere."""
        later = (j for j, k in self.matches.items() if j >= gap.stop and k > i and k in self.wanted)
        near = range(gap.start, min(later, default=len(self.written)))
        others = [j for k in self.wanted if k != i for j in self.filled(k)]
        strays = []
        for j in sorted({*self.own(), *others}):
            code = self.written[j].code
            found = missing & syntax.defined(code)
            if found and j in near and j not in others and not has_answer:
                strays.append(j)
            elif found & self._unique[i]:
                strays.append(j)
                if j not in near and not found & syntax.defined(syntax.definitions(code)):
                    name = self.cells[i].name
                    self.note(
                        "flag", f"{min(found)}, from a distant cell, was taken to answer {name}."
                    )
        return strays

    def unplaced_text(self) -> list[int]:
        """Text cells that the student wrote or added to."""
        found = []
        for j, mine in enumerate(self.written):
            cell = self.cells[self.matches[j]] if j in self.matches else None
            longer = len(squeezed(mine.source)) > len(squeezed(cell.released) if cell else "")
            if mine.kind != "code" and longer and not (cell and cell.role == "answer"):
                found.append(j)
        return found


def still_raises(source: str, cell: Cell) -> bool:
    """Does this answer still hold the stub's `raise`?"""
    stub = "raise NotImplementedError"
    return stub in cell.released and any(
        isinstance(node, ast.Raise) and ast.unparse(node).startswith(stub)
        for statement in (syntax.statements(source) if stub in source else ())
        for node in ast.walk(statement)
    )
