"""How much better copying explains two students' work than chance does.

If a share p of the class has one of A's features, then B has it with probability p by chance, and
with probability kept + (1 - kept) p by copying. The evidence in one of A's parts is the logarithm
of the ratio of these likelihoods, over all its unusual features. So a feature that B shares counts
for copying, the more the rarer it is, and one that B lacks counts against.

A copy may be of a few parts, or of everything under a thicker disguise. The better account counts.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from course_utils.copying import structure, wording
from course_utils.copying.parts import Part

COINCIDENCE = 3  # evidence that is taken off each part, so that small likenesses do not add up
LISTED_FROM = 8  # in a class of two; see `threshold`
_ROWS_AT_ONCE = 1000


class Reading(NamedTuple):
    """One way to cut a part into features."""

    features: Callable[[Part], set[int]]
    kept_in_part: float  # the share of them that is left when one part is copied and disguised
    kept_in_all: float  # and when everything is
    overlap: float  # they overlap, so this many count as one


def _phrases(part: Part) -> set[int]:
    return wording.phrases(part.text)


def _shapes(part: Part) -> set[int]:
    return {shape.hash for shape in structure.shapes(part.text)} if part.is_code else set()


# docs/copying.md says how these numbers were chosen.
READINGS = (
    Reading(_phrases, kept_in_part=0.5, kept_in_all=0.5, overlap=3),
    Reading(_shapes, kept_in_part=0.9, kept_in_all=0.5, overlap=6),
)


def most_sharers(class_size: int) -> int:
    """A feature that more students have is common, and counts for nothing."""
    quarter = min(max(class_size // 4, 5), 30)
    return min(quarter, max(class_size // 2, 2))


def threshold(class_size: int) -> float:
    """The more pairs a class has, the greater its greatest coincidence."""
    return LISTED_FROM + math.log(max(math.comb(class_size, 2), 1))


class Pair(NamedTuple):
    first: str
    second: str
    evidence: float


class Comparison:
    """Everyone's work, compared with everyone else's. `given` is what the instructor wrote."""

    def __init__(self, everyone: dict[str, list[Part]], given: list[Part]) -> None:
        self.parts = {student: parts for student, parts in sorted(everyone.items()) if parts}
        self.students = list(self.parts)
        self.discounted: set[int] = set()  # the features that are given or common
        self._one_way = sparse.csr_array((len(self.students), len(self.students)))
        for reading in READINGS if self.students else ():
            self.discounted.update(*map(reading.features, given))
            self._one_way += self._evidence(reading)

    def ranked(self, least: float = 0) -> list[Pair]:
        """The pairs with more evidence than that, strongest first."""
        means = sparse.triu(self._one_way + self._one_way.T, format="coo") / 2
        means.data = means.data.round(3)  # the last digits depend on the order of the hashes
        pairs = []
        for at in np.flatnonzero(means.data > least):
            first, second = self.students[means.row[at]], self.students[means.col[at]]
            pairs.append(Pair(first, second, float(means.data[at])))
        return sorted(pairs, key=lambda pair: (-pair.evidence, pair))

    def listed(self) -> list[Pair]:
        return self.ranked(threshold(len(self.students)))

    def _evidence(self, reading: Reading) -> sparse.csr_array:
        """In each student's work, about each other student."""
        students = np.arange(len(self.students))
        owners = np.repeat(students, list(map(len, self.parts.values())))
        owns = sparse.csr_array((np.ones(len(owners), bool), (owners, np.arange(len(owners)))))
        parts = self._unusual_features(reading)
        works = owns @ parts
        in_parts = _log_ratios(parts, owners, works, reading.kept_in_part, reading.overlap)
        in_all = _log_ratios(works, students, works, reading.kept_in_all, reading.overlap)
        return (owns @ in_parts).maximum(in_all)

    def _unusual_features(self, reading: Reading) -> sparse.csr_array:
        """Parts by features."""
        by_part = []
        for parts in self.parts.values():
            seen: set[int] = set()  # a student's habit counts once, however often it shows
            for part in parts:
                new = reading.features(part) - self.discounted - seen
                by_part.append(np.fromiter(new, np.int64))
                seen |= new
        starts = np.cumsum([0, *map(len, by_part)])
        found = np.concatenate(by_part)
        hashes, sharers = np.unique(found, return_counts=True)
        table = sparse.csr_array(
            (np.ones(len(found), bool), hashes.searchsorted(found), starts),
            shape=(len(by_part), len(hashes)),
        )
        is_common = sharers > most_sharers(len(self.students))
        self.discounted.update(hashes[is_common].tolist())
        return table[:, np.flatnonzero(~is_common)]


def _log_ratios(
    texts: sparse.csr_array,
    owners: np.ndarray,
    works: sparse.csr_array,
    kept: float,
    overlap: float,
) -> sparse.csr_array:
    """The evidence in each text about each student's work. Both have a column for each feature.

    A text meets only the few students who share an unusual feature with it, and only positive
    evidence is stored, so time and memory grow with the class and not with its pairs.
    """
    # Laplace's rule, on the class without the two. A feature of one student's alone has no use.
    by_chance = np.maximum(works.sum(axis=0) - 1, 1) / works.shape[0]
    if_lacking = math.log(1 - kept)
    if_shared = np.log(kept / by_chance + 1 - kept)
    gains = (works.T * (if_shared - if_lacking)[:, None]).tocsr()
    if_all_lacking = texts.sum(axis=1) * if_lacking
    blocks = []
    for start in range(0, len(owners), _ROWS_AT_ONCE):
        block = (texts[start : start + _ROWS_AT_ONCE] @ gains).tocoo()
        text, student = block.row + start, block.col
        block.data = np.maximum((block.data + if_all_lacking[text]) / overlap - COINCIDENCE, 0)
        block.data[owners[text] == student] = 0
        block.eliminate_zeros()
        blocks.append(block)
    return sparse.vstack(blocks, format="csr")
