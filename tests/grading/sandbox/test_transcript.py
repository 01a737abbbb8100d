"""Whatever a student's process writes to its pipe, in whatever pieces, is read safely."""

import json
import os

from hypothesis import given
from hypothesis import strategies as st
from strategies import seeded

from course_utils.grading.sandbox.transcript import Transcript


def read(data, step):
    transcript = Transcript()
    for start in range(0, len(data), step):
        os.write(transcript.far_ends[0], data[start : start + step])
        transcript.read(transcript.pipes[0])
    transcript.close()
    for end in transcript.far_ends:
        os.close(end)
    return transcript


def event(*parts):
    return b"\x1e" + json.dumps(parts).encode() + b"\n"


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\x1e"), max_size=9)


@seeded
@given(st.lists(st.tuples(st.booleans(), TEXT), max_size=6), st.integers(1, 40))
def test_printed_and_sent_text_keep_their_order(parts, step):
    data = b"".join(
        event("stdout", {"text": text}, "student", "") if is_sent else text.encode()
        for is_sent, text in parts
    )
    shown = "".join(output.data["text"] for output in read(data, step).outputs)
    assert shown == "".join(text for _, text in parts)


FORGED = st.builds(
    event,
    st.sampled_from(["stdout", "display_data", "update_display_data", "error", "clear", 7]),
    st.sampled_from([{}, {"text": "a"}, {"text": 1}, {"text/html": "<b>"}, None]),
    st.just("test"),
    st.sampled_from(["", "id"]),
)


@seeded
@given(st.lists(FORGED | st.binary(max_size=9), max_size=6), st.integers(1, 40))
def test_forged_events_give_valid_outputs_or_none(parts, step):
    for output in read(b"".join(parts), step).outputs:
        assert output.as_node()["output_type"] in ("stream", "display_data")
        assert all(isinstance(value, str) for value in output.data.values())
