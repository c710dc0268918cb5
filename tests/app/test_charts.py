import pytest

import ccl
from app.charts import training


@pytest.mark.parametrize("method", ["sgd", "joint"])
def test_each_badge_lies_on_its_own_line_and_apart_from_the_others(tiny, method):
    run = ccl.train(tiny(method, epochs=6))
    *lines, badges = training.curves(run.manifest, run.history(), training.SMALL)["data"]
    for line, step, accuracy in zip(lines, badges["x"], badges["y"], strict=True):
        assert (step, accuracy) in zip(line["x"], line["y"], strict=True)
    assert badges["x"] == sorted(set(badges["x"]))
