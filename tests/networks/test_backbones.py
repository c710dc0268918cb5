import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torchvision.models import resnet18

from ccl.networks.backbones import BACKBONES
from ccl.networks.network import Network, initialised


def network(backbone, shape=(32, 32, 3), outputs=10, seed=0, bf16=False):
    architecture = BACKBONES[backbone](shape)
    return initialised(lambda: Network(architecture, outputs, bf16), np.random.default_rng(seed), torch.device("cpu"))


@pytest.mark.parametrize(
    ("backbone", "shape", "outputs", "count"),
    [
        ("resnet18", (32, 32, 3), 10, 11_173_962),
        ("resnet18", (64, 64, 3), 100, 11_220_132),
        ("mlp", (28, 28, 1), 10, 785 * 100 + 101 * 100 + 101 * 10),
    ],
)
def test_parameter_counts(backbone, shape, outputs, count):
    with torch.device("meta"):
        built = Network(BACKBONES[backbone](shape), outputs)
    assert sum(weight.numel() for weight in built.parameters()) == count


def test_resnet18_is_torchvisions_with_a_small_stem():
    ours, theirs = network("resnet18"), resnet18(num_classes=10)
    theirs.conv1, theirs.maxpool = torch.nn.Conv2d(3, 64, 3, 1, 1, bias=False), torch.nn.Identity()
    theirs.load_state_dict(dict(zip(theirs.state_dict(), ours.state_dict().values(), strict=True)))
    images = torch.rand(3, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    assert_close(ours(images), theirs(images), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("backbone", ["mlp", "cnn", "cnn-wide"])
@pytest.mark.parametrize("shape", [(28, 28, 1), (9, 17, 3), (64, 64, 3)])
def test_any_image_shape_gives_the_declared_features(backbone, shape):
    images = torch.zeros(2, *shape).permute(0, 3, 1, 2)
    assert network(backbone, shape).features(images).shape == (2, BACKBONES[backbone](shape).features)


def test_first_weights_have_pytorchs_default_distribution():
    weights = network("cnn").stages[2][0].weight.detach()
    bound = (32 * 3 * 3) ** -0.5
    assert weights.abs().max() == pytest.approx(bound, rel=0.001)
    assert weights.std() == pytest.approx(bound / 3**0.5, rel=0.02)


def test_bf16_rounds_the_features_and_answers_in_full_precision():
    images = torch.rand(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    rounded, exact = network("cnn", bf16=True)(images), network("cnn")(images)
    assert_close(rounded, exact, atol=0.03, rtol=0)
    assert not torch.equal(rounded, exact)
