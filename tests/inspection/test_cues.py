import numpy as np
import pytest

import ccl
from ccl.data.bundled import fashion
from ccl.data.bundled.styles import tint
from ccl.inspection import attention, cues
from ccl.inspection.snapshot import final_snapshot, snapshot


def test_recolouring_gives_one_images_shape_the_others_tint():
    shapes, donors = fashion().test.images[:20], fashion().test.images[-20:]
    own, other = np.full(20, 2), np.full(20, 7)
    mixed = cues.recolour(tint(shapes, own), tint(donors, other))
    assert np.abs(mixed.astype(int) - tint(shapes, other)).mean() < 0.5


def test_confusion_and_the_colour_test_worked_by_hand():
    answers = cues.Predictions(None, np.array([0, 0, 1, 1, 1]), {"net": np.array([0, 1, 1, 1, 2])})
    assert answers.confusion("net", 3).tolist() == [[1, 1, 0], [0, 2, 1], [0, 0, 0]]
    assert answers.class_accuracy("net", 3) == [50, pytest.approx(200 / 3), None]
    conflict = cues.ColourTest(answers, colour_labels=np.array([2, 1, 0, 0, 0]))
    assert (conflict.shares("net"), conflict.shape_share("net")) == ((0.6, 0.2), pytest.approx(0.75))


def test_colour_fools_the_working_model_and_not_the_shape_learner(tiny):
    config = tiny(
        "ccl",
        dataset="fashion-colour",
        backbone="cnn",
        tasks=1,
        train_per_class=100,
        tint_strength=1,
        mutual_sharing=False,
        lr=0.05,
    )
    conflict = cues.colour_test(final_snapshot(ccl.train(config)))
    assert (conflict.colour_labels != conflict.answers.labels).all()
    assert conflict.shape_share("working") < 0.3 < 0.8 < conflict.shape_share("shape")


def test_the_colour_test_takes_its_colours_from_the_classes_learned_so_far(tiny):
    run = ccl.train(tiny(dataset="fashion-colour", tasks=5, test_per_class=10))
    for task in range(5):
        found = cues.colour_test(snapshot(run, task))
        assert set(found.colour_labels) == set(found.answers.labels) == set(range(2 * task + 2))


def test_saliency_is_zero_exactly_where_the_network_is_blind(tiny):
    state = final_snapshot(ccl.train(tiny("ccl")))
    assert cues.colour_test(state) is None
    for network in state.method.networks:
        getattr(state.method, network).stages[0][1].weight.data[:, : 14 * 28] = 0
        strength = attention.pixels(state, state.scenario.test.images[0], 0, network)
        assert (strength[:14].max(), strength[14:].max()) == (0, 1)
