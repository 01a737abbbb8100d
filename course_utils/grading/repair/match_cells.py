"""Which of the instructor's cells each of a student's cells is."""

from collections import Counter, defaultdict
from collections.abc import Callable

from rapidfuzz import fuzz

from course_utils.model import syntax
from course_utils.model.assignment import Cell
from course_utils.model.notebook_file import Written
from course_utils.model.syntax import squeezed

_SIMILAR = 85  # per cent, for a cell to pass as an edit of another
_LONGEST_COMPARED = 20_000


def is_blank(source: str, cell: Cell) -> bool:
    """Is this answer empty, or the stub as it was released?"""
    return squeezed(source) in ("", squeezed(cell.released))


def answer_names(cells: list[Cell], unique: bool = False) -> dict[int, frozenset[str]]:
    """For each code answer, the names that it (alone) defines and its stub or others show."""
    code = {i: cell for i, cell in enumerate(cells) if cell.kind == "code"}
    definers = Counter(name for cell in code.values() for name in syntax.defined(cell.solution))
    users = Counter(name for cell in code.values() for name in syntax.used(cell.solution))
    return {
        i: frozenset(
            name
            for name in syntax.defined(cell.solution)
            if (definers[name] == 1 or not unique)
            and (
                name in syntax.defined(cell.released)
                or users[name] > (name in syntax.used(cell.solution))
            )
        )
        for i, cell in code.items()
        if cell.role == "answer"
    }


def match_labels(written: list[Written], cells: list[Cell]) -> dict[int, int]:
    """Matches by nbgrader's metadata, then by cell id, then by identical content."""
    by_name = {cell.name: i for i, cell in enumerate(cells) if cell.name}
    # Some tools renumber cells 0, 1, 2, ..., so such an id says nothing.
    by_id = {cell.id: i for i, cell in enumerate(cells) if not cell.id.isdigit()}
    matches = {}
    for j, mine in enumerate(written):
        if (i := by_name.get(mine.name, by_id.get(mine.id))) is not None:
            matches[j] = i
    taken = set(matches.values())
    by_content = defaultdict(list)
    for i, cell in enumerate(cells):
        if i not in taken and cell.released.strip():
            by_content[cell.kind, squeezed(cell.released)].append(i)
    above = -1
    for j, mine in enumerate(written):
        same = [] if j in matches else by_content.get((mine.kind, squeezed(mine.source)), [])
        # A text that occurs several times, such as a stub, is the next of its kind.
        for i in same:
            if i not in taken and (i > above or len(same) == 1):
                matches[j] = i
                taken.add(i)
                break
        above = matches.get(j, above)
    return matches


def match(written: list[Written], cells: list[Cell]) -> dict[int, int]:
    """`match_labels`, then what is left by the names that it defines, and by similarity."""
    matches = match_labels(written, cells)
    owned = answer_names(cells, unique=True)

    def pair(wanted: Callable[[Cell], bool], score: Callable[[Written, int], float]) -> None:
        taken = set(matches.values())
        for i, cell in enumerate(cells):
            if i not in taken and wanted(cell):
                free = [
                    j for j, w in enumerate(written) if j not in matches and w.kind == cell.kind
                ]
                scores = {j: score(written[j], i) for j in free}
                nearby = between_neighbours(i, matches, cells, len(written))
                if any(scores.values()):
                    matches[max(free, key=lambda j: (bool(scores[j]), j in nearby, scores[j]))] = i

    def shares_names(mine: Written, i: int) -> float:
        return len(owned[i] & syntax.defined(mine.source))

    def resembles(mine: Written, i: int) -> float:
        if len(mine.source) > _LONGEST_COMPARED:
            return 0
        return fuzz.ratio(mine.source, cells[i].released, score_cutoff=_SIMILAR)

    pair(lambda cell: cell.role == "answer" and cell.kind == "code", shares_names)
    pair(lambda cell: cell.role != "answer" and bool(cell.released.strip()), resembles)
    return matches


def between_neighbours(i: int, matches: dict[int, int], cells: list[Cell], count: int) -> range:
    """The student's cells that lie where the instructor's cell `i` belongs."""
    fixed = [(m, j) for j, m in matches.items() if cells[m].role != "answer" and m != i]
    first, start = max((pair for pair in fixed if pair[0] < i), default=(-1, -1))
    stop = min((j for m, j in fixed if j > start and m > i), default=count)
    # Answers get moved about, so one bounds the gap only if it belongs in it.
    for j, m in matches.items():
        if start < j < stop and first < m < matches.get(stop, len(cells)) and m != i:
            start, stop = (j, stop) if m < i else (start, j)
    return range(start + 1, stop)
