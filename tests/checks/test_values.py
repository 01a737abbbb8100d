"""Whatever a student's process sends, the reader returns plain data or refuses it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from strategies import SCALARS, seeded, trees

from course_utils.checks import values


@seeded
@given(
    trees(
        SCALARS
        | arrays.arrays(st.sampled_from("?ifdD"), arrays.array_shapes(min_dims=0, min_side=0)),
        st.text(max_size=3),
    )
)
def test_plain_data_survives_the_trip(value):
    np.testing.assert_equal(values.loads(values.dumps(value, id), None), value)


OFFSETS = st.sampled_from([0, 8, 16, -8, 2**40])
ARRAYS = st.tuples(
    st.just("array"),
    st.sampled_from(["<f8", "<i4", "<U2", "|b1", "O", "V8", "M8[s]", "f4,f4", "nonsense"]),
    st.lists(st.integers(-1, 2), max_size=2),
    OFFSETS,
    OFFSETS,
)
GOOD_ARRAY = st.just(("array", "<f8", [1], 0, 8))
FORGERIES = st.recursive(
    SCALARS | ARRAYS | GOOD_ARRAY,
    lambda inner: st.tuples(
        st.sampled_from(["list", "tuple", "set", "dict", "eval"]), st.lists(inner, max_size=3)
    ),
    max_leaves=6,
)


def test_a_forged_message_is_plain_data_or_refused():
    endings = set()

    @seeded
    @given(GOOD_ARRAY | FORGERIES, st.binary(min_size=16, max_size=16))
    def forge(tree, tail):
        head = json.dumps(tree).encode()
        try:
            value = values.loads(len(head).to_bytes(4) + head + tail, None)
        except ValueError:
            endings.add(ValueError)
        else:
            endings.add(type(value))
            values.dumps(value, lambda item: pytest.fail(f"{item!r} is not plain data"))

    forge()
    assert endings >= {ValueError, np.ndarray, list, tuple, set, dict}


@pytest.mark.parametrize(
    "tree", [["array", "O", [1], 0, 8], ["list", [["array", "<f8", [1], 0, 8]] * 2]]
)
def test_arrays_hold_no_objects_and_share_no_bytes(tree):
    head = json.dumps(tree).encode()
    with pytest.raises(ValueError, match="malformed"):
        values.loads(len(head).to_bytes(4) + head + bytes(8), None)
