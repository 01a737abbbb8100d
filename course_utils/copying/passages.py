"""Two students' parts side by side, with what they share picked out."""

from collections.abc import Iterator
from itertools import groupby, pairwise, product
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


def side_by_side(comparison: Comparison, pair: Pair) -> list[tuple[Side, Side]]:
    """The parts that are alike, most alike first, each beside its nearest in the other's work."""
    first, second = comparison.parts[pair.first], comparison.parts[pair.second]
    found, unusual = {}, {}
    for part in first + second:
        found[part] = [reading.features(part) for reading in READINGS]
        unusual[part] = [features - comparison.discounted for features in found[part]]

    def in_common(row: tuple[Part, Part]) -> int:
        return sum(map(len, map(set.intersection, unusual[row[0]], unusual[row[1]])))

    def is_alike(row: tuple[Part, Part]) -> bool:
        for left, right in zip(unusual[row[0]], unusual[row[1]], strict=True):
            if len(left & right) > _ALIKE * min(len(left), len(right)):
                return True
        return False

    rows = [max(product([part], second), key=in_common) for part in first]
    rows += [max(product(first, [part]), key=in_common) for part in second]
    best, *others = sorted(dict.fromkeys(rows), key=in_common, reverse=True)
    sides = []
    for left, right in [best, *filter(is_alike, others)]:
        shared = set().union(*map(set.intersection, found[left], found[right]))
        telling = shared - comparison.discounted
        sides.append((_lit(left, shared, telling), _lit(right, shared, telling)))
    return sides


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
