import pytest

import ccl
from app.workspace import server


def shown(app):
    return str([element.proto for element in app.main if element.proto])


def test_the_lab_opens_on_its_question_and_keeps_its_run(tiny, visit):
    first = ccl.train(tiny("ccl", test_per_class=2))
    ccl.train(tiny("er", test_per_class=2))
    app = visit("shape")
    assert "The two disagree on" in shown(app)
    ccl.train(tiny("ccl", test_per_class=2, seed=1))
    assert app.run().selectbox[0].value == first.id and first.id in app.query_params["run"]


@pytest.mark.parametrize("view", ["disagreements", "colour", "saliency"])
def test_the_rgb_control_has_no_shape_learner(tiny, visit, view):
    ccl.train(tiny("ccl", dataset="fashion-colour", shape_filter="rgb", test_per_class=2, tasks=1))
    text = shown(visit("shape", view=view)).lower()
    assert "rgb twin" in text and not any(words in text for words in ("shape learner", "edges", "shape view"))


def test_a_photo_keeps_its_own_resolution(visit):
    from PIL import Image

    from app.workbench.subject import PHOTOS

    text = shown(visit("shape", view="filter"))
    assert "At its own {}\\303\\227{}".format(*Image.open(PHOTOS / "cat.jpg").size) in text.replace("×", "\\303\\227")


def test_the_filter_is_shown_at_the_size_of_a_run_on_a_path(tiny, visit, awkward_data):
    ccl.train(tiny("sgd", dataset=str(awkward_data), tasks=2))
    assert "At 28" not in shown(visit("shape", view="filter"))
    awkward_data.unlink()
    assert "At 28" in shown(visit("shape", view="filter"))  # the tinted clothes, which the page names


def test_reliance_is_measured_in_the_background(tiny, visit, until):
    ccl.train(tiny("er", test_per_class=2))
    app = visit("shape", view="reliance")
    app.button(key="measure").click().run()
    until(lambda: not server().queue.jobs())
    assert "What each relies on most at the end, on 20 test images" in shown(app.run())


def test_lesson_7_asks_before_the_networks_answer(visit):
    before, after = (shown(visit("course", lesson="shape", step="2", **guess)) for guess in ({}, {"guess": "1"}))
    assert "The picture in question" in before and "ResNet-50" not in before
    assert "ResNet-50" in after and "96%" in after
