"""What changes the shapes of code and what does not, and that no text upsets the readers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course_utils.copying.evidence import Comparison
from course_utils.copying.parts import Part
from course_utils.copying.passages import side_by_side
from course_utils.copying.structure import shapes

ORIGINAL = """
def spread(values, limit):
    centre = np.mean(values)
    scale = limit * 2
    return np.sum(abs(values - centre) < scale)
"""


def hashes(source):
    return {shape.hash for shape in shapes(source)}


@pytest.mark.parametrize(
    "disguised",
    [
        ORIGINAL.replace("values", "v").replace("centre", "m").replace("spread", "f"),
        ORIGINAL.replace("limit * 2", "(\n2.0*limit  # twice\n)"),
        ORIGINAL.replace("np.mean(values)", "values.mean()").replace("np.sum", "numpy.sum"),
        "def f(v, t):\n    s = t * 2\n    c = np.mean(v)\n    return np.sum(s > abs(v - c))",
        "def f(v, t):\n    return np.sum(abs(v - np.mean(v)) < t * 2)",
        "def f(v, t):\n    t *= 2\n    return np.sum(abs(v - np.mean(v)) < t)",
        "%%time\n" + ORIGINAL,
    ],
)
def test_a_disguise_keeps_every_shape(disguised):
    assert hashes(ORIGINAL) and hashes(disguised) == hashes(ORIGINAL)


@pytest.mark.parametrize(
    ("old", "new"),
    [("mean", "median"), ("values - centre", "centre - values"), ("* 2", "* 3"), ("<", ">")],
)
def test_other_code_has_other_shapes(old, new):
    assert hashes(ORIGINAL.replace(old, new)) != hashes(ORIGINAL)


def test_code_that_cannot_be_read_has_no_shapes():
    assert shapes("def f(:") == shapes("x = " + "1 + " * 900 + "1") == []


PIECES = [
    *ORIGINAL.strip().split("\n"),
    "class A(B, k=1):\n    x: int\n    async def f(self, *a, **k):\n        await self.g(*a, **k)",
    "try:\n    a, *b = c[1:]\nexcept E as e:\n    raise\nelse:\n    del a\nfinally:\n    pass",
    "match x:\n    case [1, y] if y:\n        print(f'{y!r:>{x}}', lambda q: q)",
    "with a as b:\n    z = {k: (w := v) for k, v in b if 0 < v < 1} | {**b}",
    *("%pwd", "!ls", "\r", "\x0c", "\0", "é 核密度 ß", '"""', ""),
]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=9)), st.booleans())
def test_any_text_is_compared_and_shown_whole(lines, is_code):
    text = "\n".join(lines)
    essay = Part("essay", " ".join(map(str, range(99))), is_code=False)
    work = [Part("any", text, is_code), essay]
    comparison = Comparison(
        {"a": work, "b": work, "c": work[:1], "d": [essay._replace(text="-")]}, []
    )
    for sides in side_by_side(comparison, comparison.ranked()[0]):
        for side in sides:
            shown = "\n".join("".join(line.stretches) for line in side.lines)
            assert shown == side.part.text.rstrip()
