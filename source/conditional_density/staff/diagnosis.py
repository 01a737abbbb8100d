"""Explains a mismatch by asking for which other arguments the student's numbers would be right."""

import itertools

import numpy as np

from course_utils.checks import Failure, expect

RTOL = 1e-4  # the notebook promises four significant digits, which float32 meets
SCALES = ("bandwidth", "hx", "hy", "h", "width", "height")
RESCALINGS = {
    "{} / √2": lambda h: h / np.sqrt(2),
    "{} · √2": lambda h: h * np.sqrt(2),
    "{} / 2": lambda h: h / 2,
    "2 · {}": lambda h: 2 * h,
    "{}²": np.square,
    "√{}": np.sqrt,
}


def compare(seen, oracle, arguments, what, *, lookalikes=dict, floor=1e-6, **hints):
    """Assert `seen == oracle(**arguments)`, ignoring errors below `floor` times the largest entry.

    `lookalikes()` maps hints to related quantities that are easily computed by mistake.
    """
    expected = np.asarray(oracle(**arguments))
    if expected.ndim == 0:
        seen = expect.number(seen, what)
    else:
        seen = expect.array(seen, expected.shape, what)
    atol = floor * np.nanmax(np.abs(expected), initial=0)
    try:
        expect.close(seen, expected, what, rtol=RTOL, atol=atol, **hints)
    except Failure as failure:
        with np.errstate(all="ignore"):
            hint = _explanation(seen, expected, lookalikes(), _misread(oracle, arguments))
        if hint is None:
            raise
        raise Failure(failure.detail, hint) from None


def _explanation(seen, expected, lookalikes, misread):
    for hint, candidate in lookalikes.items():
        if _same(seen, candidate):
            return hint
    if _proportional(seen, expected):
        return None  # `expect` names the factor
    for hint, candidate in misread:
        if _same(seen, candidate):
            return hint
        if _proportional(seen, candidate):
            return f"Apart from a constant factor: {hint[0].lower()}{hint[1:]}"
    return None


def _misread(oracle, arguments):
    """What the oracle returns when one argument is rescaled, mixed up or reordered."""
    scales = [name for name in SCALES if name in arguments]
    groups = [[name] for name in scales] + ([scales] if len(scales) > 1 else [])
    for names, (label, rescale) in itertools.product(groups, RESCALINGS.items()):
        changed = {name: rescale(arguments[name]) for name in names}
        used = " and ".join(f"{label.format(name)} in place of {name}" for name in names)
        yield f"Yours would be right with {used}.", oracle(**arguments | changed)
    for a, b in itertools.permutations(scales, 2):
        mixed = arguments | {a: arguments[b]}
        yield f"Yours would be right with {b} in place of {a}.", oracle(**mixed)
        yield f"You have {a} and {b} the wrong way round.", oracle(**mixed | {b: arguments[a]})
    if "Y" in arguments:
        X, Y = arguments["X"], arguments["Y"]
        yield "X was sorted, but Y was not moved with it.", oracle(**arguments | {"X": np.sort(X)})
        yield "You use X where you need Y.", oracle(**arguments | {"Y": X})
        swapped = {"X": Y, "Y": X}
        yield "You have X and Y the wrong way round.", oracle(**arguments | swapped)


def _same(seen, candidate):
    size = np.nanmax(np.abs(candidate), initial=0)
    return 0 < size < np.inf and np.allclose(
        seen, candidate, rtol=1e-5, atol=1e-7 * size, equal_nan=True
    )


def _proportional(seen, candidate):
    """Any one or two numbers are too easily a multiple of others."""
    if np.unique(candidate[np.isfinite(candidate)]).size < 3:
        return False
    return _same(seen, candidate * (np.nansum(seen * candidate) / np.nansum(candidate**2)))
