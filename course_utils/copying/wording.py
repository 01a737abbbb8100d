"""The words of a text, alone and in twos, whatever their case and punctuation."""

import re
from collections.abc import Iterable
from itertools import pairwise

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(f"[^\\W_{_UNSPACED}]+|[{_UNSPACED}]")


def phrases(text: str) -> set[int]:
    """A hash of each word, and of each two words in a row."""
    words = WORD.findall(text)
    return {*map(hash, map(str.casefold, words)), *word_pairs(words)}


def word_pairs(words: Iterable[str]) -> list[int]:
    return list(map(hash, pairwise(map(str.casefold, words))))
