"""Where a student's own cells go, once the instructor's cells are back in their order."""

import builtins
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher

from course_utils.grading.repair.matched_notebook import MatchedNotebook
from course_utils.model import syntax
from course_utils.model.assignment import Cell

Places = dict[int, int]  # for the position of each own cell, the slot that it goes before


def place_own_cells(notebook: MatchedNotebook) -> Places:
    """Place each own cell. One that stays at the end gets the slot after the last."""
    first_copies = []
    for slot, positions in notebook.copies.items():
        if positions:
            first_copies.append((positions[0], slot))
    first_copies.sort()
    unmoved = _unmoved(first_copies)
    if any(position not in unmoved for position, _ in first_copies):
        notebook.note("repair", "Moved cells were put back in the instructor's order.")
    places = _place_with_what_follows(notebook, unmoved)
    _move_helpers_up(notebook, places)
    return places


def _unmoved(first_copies: list[tuple[int, int]]) -> set[int]:
    """Of these (position, slot) pairs, the positions that are still in the instructor's order."""
    slots = [slot for _, slot in first_copies]
    comparison = SequenceMatcher(None, slots, sorted(slots), autojunk=False)
    unmoved: set[int] = set()
    for start, _, size in comparison.get_matching_blocks():
        unmoved.update(position for position, _ in first_copies[start : start + size])
    return unmoved


def _place_with_what_follows(notebook: MatchedNotebook, unmoved: set[int]) -> Places:
    """Each own cell goes before the next cell that is an answer or has not moved."""
    own = set(notebook.own())
    if not own:
        return {}
    places = {}
    first_use: dict[str, int] = {}  # the earliest slot at which the code below needs each name
    next_slot = len(notebook.cells)
    for position in reversed(range(min(own), len(notebook.written))):
        code = notebook.written[position].code
        cell = notebook.cell_at(position)
        if position in own:
            # It goes earlier still if code that follows it, and needs it, now runs earlier.
            runs_at = next_slot
            for name in syntax.defined(code):
                runs_at = min(runs_at, first_use.pop(name, runs_at))
            places[position] = runs_at
        elif cell and cell.role == "answer":
            runs_at = next_slot = notebook.slot_of[position]
        else:
            if position in unmoved:
                next_slot = notebook.slot_of[position]
            continue
        for name in syntax.used(code):
            first_use[name] = min(runs_at, first_use.get(name, runs_at))
    return places


def _move_helpers_up(notebook: MatchedNotebook, places: Places) -> None:
    """Bring up the own cells that an answer needs, and that would run only after its test."""
    definers = defaultdict(list)
    for position in sorted(places):
        for name in syntax.defined(notebook.written[position].code):
            definers[name].append(position)
    if not definers:
        return
    known = set(dir(builtins))
    for slot, cell in enumerate(notebook.cells):
        for code in _code_that_runs(notebook, slot):
            known |= syntax.defined(code)
        if cell.role != "answer":
            continue
        test = _next_test(notebook.cells, slot)
        needed = list(notebook.copies[slot])
        for position in needed:  # the list grows, since a helper may need another
            for name in sorted(syntax.used(notebook.written[position].code) - known):
                helper = min(definers[name], key=places.__getitem__, default=None)
                if helper is None or helper in needed:
                    continue
                needed.append(helper)
                if places[helper] > test:
                    places[helper] = slot + 1
                    notebook.note("repair", f"The cell that defines {name} was moved up.")


def _code_that_runs(notebook: MatchedNotebook, slot: int) -> Iterator[str]:
    cell = notebook.cells[slot]
    if cell.role in ("answer", "free") and notebook.copies[slot]:
        for position in notebook.copies[slot]:
            yield notebook.written[position].code
    elif cell.kind == "code":
        yield cell.source


def _next_test(cells: list[Cell], start: int) -> int:
    for slot in range(start, len(cells)):
        if cells[slot].role == "test":
            return slot
    return len(cells)
