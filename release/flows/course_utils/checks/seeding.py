"""One seed for everything random, so that the same answer always gets the same mark."""

__lazy_modules__ = ["numpy"]

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

STREAMS = ("random", "numpy", "default_rng", "torch")  # the global generators
_course_seed = 0


def seed() -> int:
    """The course's seed: 0, unless the instructor or an audit has chosen another."""
    return _course_seed


def set_seed(value: int) -> None:
    global _course_seed
    _course_seed = value


def states() -> dict[str, object]:
    """Where each global generator stands. Two are equal if nothing was drawn in between."""
    entropy = getattr(vars(np.random.bit_generator).get("randbits"), "__self__", None)
    torch, numpy = sys.modules.get("torch"), np.random.get_state()
    return {
        "random": random.getstate(),
        "numpy": (np.asarray(numpy[1]).tobytes(), *numpy[2:]),
        "default_rng": entropy.getstate() if type(entropy) is random.Random else None,
        "torch": torch and torch.get_rng_state().numpy().tobytes(),
    }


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
