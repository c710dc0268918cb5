"""The Shape lab's look inside a network."""

import numpy as np
import pytest
import torch

import ccl
from ccl.inspection import attention, feature_map, layers
from ccl.inspection.snapshot import final_snapshot, snapshot
from ccl.networks import taps
from ccl.vision.augment import as_inputs
from tests.app.test_pages import html


def noise(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def turned(cloud):
    return 3 * cloud @ torch.linalg.qr(noise(cloud.shape[1], cloud.shape[1], seed=9)).Q + 5


def test_the_regions_of_a_resnet_are_grad_cams(on_backbone):
    state = final_snapshot(ccl.train(on_backbone("sgd", backbone="timm:test_resnet", image_size=128, precision="fp32")))
    image = state.scenario.test.images[0]
    with taps.tapped() as seen:
        logit = state.method.working(as_inputs(torch.tensor(image[None])).requires_grad_()).max()
    maps = seen["backbone 5"].output
    weights = torch.autograd.grad(logit, maps)[0].mean((2, 3), keepdim=True)
    expected = torch.nn.functional.interpolate((weights * maps).sum(1, True).relu(), 32, mode="bilinear").detach()
    np.testing.assert_allclose(
        attention.regions(state, image, 0, "working"), expected[0, 0] / expected.max(), atol=1e-3
    )


def test_cka_ignores_rotation_and_scale_and_nothing_else():
    cloud = noise(200, 5)
    assert layers.cka(cloud, turned(cloud)) == pytest.approx(1)
    assert layers.cka(cloud, noise(200, 5, seed=1)) < 0.1


def test_a_probe_reads_the_labels_that_a_layer_holds():
    labels = torch.arange(200) % 2 * 3 + 4
    for holds, (least, most) in {True: (0.95, 1), False: (0.3, 0.7)}.items():
        features = noise(200, 20) + holds * labels[:, None]
        right = layers.probe(features[:100], labels[:100], features[100:]) == labels[100:]
        assert least <= right.double().mean() <= most


def test_on_the_map_a_rotation_moves_nothing_and_a_collapse_shows():
    apart = noise(40, 6) + 8 * torch.eye(6)[torch.arange(40) % 2]
    first, rotated, collapsed = feature_map.on_one_plane([apart, turned(apart), noise(40, 6)])
    np.testing.assert_allclose(first, rotated, atol=1e-6)
    gaps = [np.linalg.norm(places[::2].mean(0) - places[1::2].mean(0)) for places in (first, collapsed)]
    assert gaps[0] > 3 * gaps[1]


def test_under_a_frozen_backbone_only_the_head_forgets(on_backbone):
    run = ccl.train(on_backbone("sgd", epochs=10, lr=0.5))
    found = layers.diagnose(snapshot(run, 0), snapshot(run, 1), "working", from_pixels=True)
    assert [layer.similarity for layer in found.layers] == pytest.approx([1] * 7)
    assert found.reading() == "So it is the head that forgot."


def test_features_that_are_wiped_out_are_found_in_their_layer(tiny):
    run = ccl.train(tiny("er", train_per_class=40))
    then, now = snapshot(run, 0), snapshot(run, 2)
    now.method.working.stages[1][1].weight.data.zero_()
    found = layers.diagnose(then, now, "working", share=0.3)
    assert [layer.similarity > 0.5 for layer in found.layers] == [True, False, False]
    assert "features" in found.reading() and found.layers[-1].probe_now < found.layers[0].probe_now


@pytest.mark.parametrize(
    ("view", "after", "frozen", "words"),
    [
        ("saliency", "1", True, "as in Grad-CAM"),
        ("map", "1", False, "Move the slider"),
        ("layers", "2", False, "A new head on its features"),
        ("confusion", "2", True, "of 4 test images"),
    ],
)
def test_each_view_draws_a_pretrained_run(on_backbone, visit, view, after, frozen, words):
    run = ccl.train(on_backbone("ccl" if frozen else "sgd", frozen=frozen))
    assert words in html(visit("shape", run=run.id, view=view, after=after))


@pytest.mark.parametrize("page", ["train", "study"])
def test_a_page_offers_missing_weights_and_does_not_fetch_them(visit, page):
    app = visit(page, backbone="dinov2-small")
    assert "Download 88 MB" in [button.label for button in app.button]
