"""One seed for everything random, so that the same answer always gets the same mark."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

_course_seed = 0


def seed() -> int:
    """The course's seed: 0, unless the instructor or an audit has chosen another."""
    return _course_seed


def set_seed(value: int) -> None:
    global _course_seed
    _course_seed = value


@contextmanager
def seeded(value: int) -> Iterator[None]:
    """Seed the global generators and `default_rng()`, and put them back afterwards."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        random.seed(value)
        undo.callback(np.random.set_state, np.random.get_state())
        np.random.seed(value)
        entropy = vars(np.random.bit_generator)
        undo.callback(entropy.update, randbits=entropy.get("randbits"))
        entropy["randbits"] = random.Random(value).getrandbits
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(value)
        yield
