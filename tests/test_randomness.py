from hypothesis import given
from hypothesis import strategies as st

from ccl.randomness import AT_ONCE, step_streams, stream


@given(st.integers(0, 2**32 - 1), st.integers(0, 100))
def test_streams_are_those_of_the_single_steps_wherever_they_begin(seed, first):
    steps = range(first, first + AT_ONCE + 2)
    in_turn = [rng.random() for _, rng in zip(steps, step_streams(seed, 3, first), strict=False)]
    assert in_turn == [stream(seed, "step", 3, step).random() for step in steps]
