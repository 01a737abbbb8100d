"""Where a student's own cells go. A place is the instructor's cell that one goes before."""

import builtins
from collections import defaultdict
from difflib import SequenceMatcher

from course_utils.grading.repair.find_answers import Sorting
from course_utils.model import syntax


class Placing:
    def __init__(self, sorting: Sorting) -> None:
        self._written, self._cells = sorting.written, sorting.cells
        self._matches, self._copies = sorting.matches, sorting.copies
        firsts = sorted((j, i) for i, found in self._copies.items() for j in found[:1])
        order = [i for _, i in firsts]
        blocks = SequenceMatcher(None, order, sorted(order), autojunk=False).get_matching_blocks()
        self._unmoved = {j for a, _, size in blocks for j, _ in firsts[a : a + size]}
        self.moved = len(self._unmoved) < len({j for j, _ in firsts})

    def places(self, own: list[int]) -> dict[int, int]:
        """Each goes before the next cell that is an answer or has not moved."""
        places = dict.fromkeys(own, 0)
        first_use: dict[str, int] = {}
        place = len(self._cells)
        for j in reversed(range(min(own, default=len(self._written)), len(self._written))):
            code = self._written[j].code
            if j in places:
                # It goes earlier still if code that follows it, and needs it, now runs earlier.
                needed = [first_use.pop(name) for name in syntax.defined(code) if name in first_use]
                here = places[j] = min([place, *needed])
            elif j in self._matches and self._cells[self._matches[j]].role == "answer":
                here = place = self._matches[j]
            else:
                place = self._matches[j] if j in self._unmoved else place
                continue
            for name in syntax.used(code):
                first_use[name] = min(here, first_use.get(name, here))
        return places

    def fetch_missing_helpers(self, places: dict[int, int]) -> list[str]:
        """Bring up own cells that come too late for an answer's tests. Returns what they define."""
        definers = defaultdict(list)
        for j in sorted(places):
            for name in syntax.defined(self._written[j].code):
                definers[name].append(j)
        known, fetched = set(dir(builtins)), []
        for i, cell in enumerate(self._cells if definers else ()):
            copies = list(self._copies[i]) if cell.role in ("answer", "free") else []
            sources = [self._written[j].code for j in copies] or [cell.source] * (
                cell.kind == "code"
            )
            known.update(*map(syntax.defined, sources))
            tests = (k for k in range(i, len(self._cells)) if self._cells[k].role == "test")
            needy = copies if cell.role == "answer" else []
            test = next(tests, len(self._cells))
            for j in needy:
                for name in sorted(syntax.used(self._written[j].code) - known):
                    helper = min(definers[name], key=places.__getitem__, default=None)
                    if helper is not None and helper not in needy:
                        needy.append(helper)
                        if places[helper] > test:
                            places[helper] = i + 1
                            fetched.append(name)
        return fetched
