"""Finding answers that are not in the cell that was meant for them."""

from course_utils.grading.repair.match_cells import gap_for, still_raises, unique_names
from course_utils.grading.repair.matched_notebook import MatchedNotebook
from course_utils.model import syntax


def find_answers(notebook: MatchedNotebook) -> None:
    """Correct which of the student's cells count as each answer."""
    for slot in notebook.expected_names:
        for position in notebook.filled(slot)[1:]:
            if _is_reused(notebook, slot, position):
                notebook.unassign(position)
    answers = [slot for slot, cell in enumerate(notebook.cells) if cell.role == "answer"]
    answers.sort(key=lambda slot: bool(notebook.copies[slot]))  # one with no cell chooses first
    unique = unique_names(notebook.cells)
    for slot in answers:
        name = notebook.cells[slot].name
        for position in _stray_cells(notebook, slot, unique.get(slot, frozenset())):
            notebook.assign(position, slot)
            notebook.note("repair", f"The answer to {name} was taken from another cell.")


def _is_reused(notebook: MatchedNotebook, slot: int, position: int) -> bool:
    """Was this copy of an answer's cell pasted below a test, and used for something else?"""
    between = range(notebook.copies[slot][0], position)
    passed = [notebook.slot_of[at] for at in between if at in notebook.slot_of]
    if not any(notebook.cells[other].role == "test" for other in passed):
        return False
    expected = notebook.expected_names
    defined = syntax.defined(notebook.written[position].code)
    if expected[slot] and not defined & expected[slot]:
        return True
    nearest = next((other for other in reversed(passed) if other in expected), slot)
    return nearest != slot and not notebook.filled(nearest) and bool(defined & expected[nearest])


def _stray_cells(notebook: MatchedNotebook, slot: int, unique: frozenset[str]) -> list[int]:
    """The positions of other cells that hold this answer, or a part of it."""
    is_filled = bool(notebook.filled(slot))
    missing = _missing_names(notebook, slot)
    if is_filled and not missing:
        return []
    gap = gap_for(slot, notebook.slot_of, notebook.cells, len(notebook.written))
    strays = []
    if missing:
        strays = _cells_that_define(notebook, slot, missing, unique, gap)
    if strays or is_filled:
        return strays
    return _cells_in_gap(notebook, slot, gap)


def _missing_names(notebook: MatchedNotebook, slot: int) -> frozenset[str]:
    """The answer's expected names that none of its finished copies defines."""
    missing = notebook.expected_names.get(slot, frozenset())
    for position in notebook.filled(slot):
        source = notebook.written[position].source
        if not still_raises(source, notebook.cells[slot]):
            missing -= syntax.defined(source)
    return missing


def _cells_that_define(
    notebook: MatchedNotebook,
    slot: int,
    missing: frozenset[str],
    unique: frozenset[str],
    gap: range,
) -> list[int]:
    """Cells that define a missing name: near a blank answer or, for a unique name, anywhere."""
    near = range(gap.start, _next_answer(notebook, slot, gap.stop))
    is_filled = bool(notebook.filled(slot))
    other_answers = set()
    for other in notebook.expected_names.keys() - {slot}:
        other_answers.update(notebook.filled(other))
    strays = []
    for position in sorted(other_answers.union(notebook.own())):
        code = notebook.written[position].code
        found = missing & syntax.defined(code)
        if found and position in near and position not in other_answers and not is_filled:
            strays.append(position)
        elif found & unique:
            # A plain variable may have this name by chance, which a function hardly will.
            is_variable = not found & syntax.defined(syntax.definitions(code))
            if is_variable and is_filled and (position in other_answers or position not in near):
                continue
            strays.append(position)
            if is_variable and position not in near:
                name = notebook.cells[slot].name
                text = f"{min(found)}, from a distant cell, was taken to answer {name}."
                notebook.note("flag", text)
    return strays


def _next_answer(notebook: MatchedNotebook, slot: int, start: int) -> int:
    """The first position from `start` on that holds a later code answer, or else the end."""
    for position in range(start, len(notebook.written)):
        other = notebook.slot_of.get(position, -1)
        if other > slot and other in notebook.expected_names:
            return position
    return len(notebook.written)


def _cells_in_gap(notebook: MatchedNotebook, slot: int, gap: range) -> list[int]:
    """The student's own cells of the right kind that stand where a blank answer belongs."""
    cell = notebook.cells[slot]
    strays = [at for at in notebook.own() if at in gap and notebook.written[at].kind == cell.kind]
    rivals = _missing_answers_below(notebook, slot)
    if not rivals or not strays:
        return strays
    if len(strays) != rivals + 1:
        notebook.note("flag", f"It is unclear which cells answer {cell.name}.")
    return strays[:1]


def _missing_answers_below(notebook: MatchedNotebook, slot: int) -> int:
    """How many answers of this kind follow directly and have no cell, and so share its gap."""
    count = 0
    for other in range(slot + 1, len(notebook.cells)):
        cell = notebook.cells[other]
        if cell.role != "answer" or cell.kind != notebook.cells[slot].kind:
            break
        if notebook.copies[other]:
            break
        count += 1
    return count
