"""Other inputs of the kinds that test_browser_traps.py tries."""

import pytest

from tests.app.test_page_state import notices, url


@pytest.mark.parametrize(
    ("page", "key", "text"),
    [
        ("train", "buffer_size", "all"),
        ("train", "er.lr", "0,1"),
        ("train", "epochs", "2.5"),
        ("train", "flip", "maybe"),
        ("train", "preset", "lectur"),
        ("train", "image_size", "big"),
        ("train", "eval_images", "10"),
        ("study", "epochs", "20000"),
        ("study", "backbone", "cnnn"),
    ],
)
def test_a_mistake_holds_back_start_and_is_reset_alone(visit, page, key, text):
    others = {"methods": "er", "seed": "4"} if page == "train" else {"buffer_size": "30"}
    app = visit(page, **{key: text}, **others)
    assert app.button(key="start").disabled and "notice error" in notices(app)
    assert url(app) == {key: text, **others}
    if page == "train":
        app.session_state["advanced"] = True
    assert text in [widget.value for widget in (*app.run().text_input, *app.selectbox)]
    assert not app.button(key="mend").click().run().button(key="start").disabled
    assert url(app) == others


@pytest.mark.parametrize(
    ("page", "link", "said"),
    [
        ("train", {"methods": "er,pnn", "scenario": "class"}, "PNN is left out, since it cannot do Class-IL"),
        ("train", {"methods": "sgd,er,der,derpp,ewc,si,lwf,mas,gem"}, "which leaves out GEM."),
        ("train", {"methods": "er", "er.lrr": "1"}, "left it out: er.lrr=1"),
        ("train", {"methods": ["er", "pnn"], "scenario": "class"}, "PNN is left out"),
        ("methods", {"view": "compass", "overlay": "er,ewcc"}, "not on offer here: ewcc."),
        ("methods", {"view": "compass", "overlay": "sgd,er,der,derpp,ewc,si,lwf"}, "6 at a time: lwf."),
        ("study", {"seeds": "50"}, "left it out: seeds=50"),
    ],
)
def test_what_a_page_leaves_out_is_named(visit, page, link, said):
    assert said in notices(visit(page, **link))


def test_a_choice_that_resets_another_says_so(visit):
    app = visit("train", tasks="2")
    assert "also reset Tasks (it was 2)" in notices(app.selectbox(key="train-scenario").select("task").run())
    assert "also reset" not in notices(app.run())
