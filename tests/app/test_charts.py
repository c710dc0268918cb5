import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ccl
from app.charts import training


@given(st.lists(st.floats(0, 100), max_size=10), st.floats(1, 11))
def test_badges_keep_their_order_and_their_distance_within_the_chart(percents, gap):
    places = training.spread_out(percents, gap)
    assert all(-1e-6 <= place <= 100 + 1e-6 for place in places)
    for (percent, place), (other_percent, other) in itertools.combinations(zip(percents, places, strict=True), 2):
        assert abs(place - other) >= gap - 1e-6 and (percent - other_percent) * (place - other) >= 0


def test_badges_with_room_stay_on_their_lines():
    assert training.spread_out([80, 0, 40], 10) == pytest.approx([80, 0, 40])


def test_lines_that_end_together_get_badges_apart(tiny):
    run = ccl.train(tiny("sgd", epochs=6))
    *lines, badges = training.curves(run.manifest, run.history())["data"]
    assert abs(lines[0]["y"][-1] - lines[1]["y"][-1]) < 5 < abs(badges["y"][0] - badges["y"][1])
