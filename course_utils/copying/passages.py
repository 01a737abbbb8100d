"""Two students' parts side by side, with what they share picked out."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from course_utils.copying import structure, wording
from course_utils.copying.evidence import READINGS, Comparison, Pair
from course_utils.copying.parts import Part

_ALIKE = 0.2  # of the unusual words or shapes of the shorter part
_SHORTEST_PASSAGE = 3  # words


class Line(NamedTuple):
    stretches: list[str]  # every second one is a shared passage
    same_structure: bool


class Side(NamedTuple):
    part: Part
    lines: list[Line]


_Features = dict[Part, list[set[int]]]  # a set for each reading


def side_by_side(comparison: Comparison, pair: Pair) -> list[tuple[Side, Side]]:
    """The parts that are alike, most alike first, each beside its nearest in the other's work."""
    first, second = comparison.parts[pair.first], comparison.parts[pair.second]
    found: _Features = {}
    unusual: _Features = {}
    for part in first + second:
        found[part] = [reading.features(part) for reading in READINGS]
        unusual[part] = [features - comparison.discounted for features in found[part]]

    rows = _nearest(first, second, unusual)
    for (right, left), count in _nearest(second, first, unusual).items():
        rows[left, right] = max(count, rows[left, right])
    sides: list[tuple[Side, Side]] = []
    for (left, right), _ in rows.most_common():
        if not sides or any(map(_are_alike, unusual[left], unusual[right], strict=True)):
            shared = set().union(*map(set.intersection, found[left], found[right], strict=True))
            telling = shared - comparison.discounted
            sides.append((_lit(left, shared, telling), _lit(right, shared, telling)))
    return sides


def _nearest(
    parts: list[Part], others: list[Part], unusual: _Features
) -> Counter[tuple[Part, Part]]:
    """Each part with the other that holds most of its unusual features, and how many that is."""
    holder: dict[int, int] = {}  # a feature that recurs belongs to the first part that has it
    for position, other in enumerate(others):
        for feature in chain(*unusual[other]):
            holder.setdefault(feature, position)
    rows: Counter[tuple[Part, Part]] = Counter()
    seen: set[int] = set()
    for part in parts:
        shared = (holder.keys() & chain(*unusual[part])) - seen
        seen |= shared
        for position, count in Counter(sorted(map(holder.__getitem__, shared))).most_common(1):
            rows[part, others[position]] = count
    return rows


def _are_alike(left: set[int], right: set[int]) -> bool:
    return len(left & right) > _ALIKE * min(len(left), len(right))


def _lit(part: Part, shared: set[int], unusual: set[int]) -> Side:
    same_structure: set[int] = set()
    for shape in structure.shapes(part.text) if part.is_code else ():
        if shape.hash in unusual:
            same_structure.update(range(shape.first_line, shape.last_line + 1))
    lines = []
    for number, text in enumerate(part.text.rstrip().split("\n"), 1):
        cuts = [0, *_passage_ends(text, shared, unusual), len(text)]
        stretches = [text[start:stop] for start, stop in pairwise(cuts)]
        lines.append(Line(stretches, number in same_structure))
    return Side(part, lines)


def _passage_ends(text: str, shared: set[int], unusual: set[int]) -> Iterator[int]:
    """The start and the stop of each run of shared words that has something unusual in it."""
    words = list(wording.WORD.finditer(text))
    pairs = wording.word_pairs(word[0] for word in words)
    for is_shared, run in groupby(range(len(pairs)), key=lambda at: pairs[at] in shared):
        places = list(run)
        is_long = len(places) + 1 >= _SHORTEST_PASSAGE
        if is_shared and is_long and any(pairs[at] in unusual for at in places):
            yield words[places[0]].start()
            yield words[places[-1] + 1].end()
