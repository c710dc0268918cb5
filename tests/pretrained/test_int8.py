import numpy as np
import pytest
import torch
from torch import nn

import ccl
from ccl.networks import feature_cache, int8
from ccl.networks.feature_cache import FeatureCache
from ccl.settings.experiment import CPU, Experiment

on_x86 = pytest.mark.skipif(not int8.is_available(CPU), reason="int8 needs an x86 processor with AVX2")


@on_x86
@pytest.mark.parametrize("bias", [True, False])
def test_a_layer_in_int8_is_close_for_tokens_of_any_size(bias):
    torch.manual_seed(0)
    layer = nn.Linear(64, 48, bias).requires_grad_(False)
    layer.weight[0], layer.weight[1] = 0.1, 0  # with the highest inputs, the first would overflow 16 bits
    tokens = (torch.randn(2, 5, 64) + 1) * torch.tensor([1e-3, 1, 1e3, 0, 1])[:, None]
    tokens[:, 4] = torch.arange(64) > 0
    error = (int8.Int8Linear(layer)(tokens) - layer(tokens)).norm(dim=2)
    assert (error <= 0.02 * nn.functional.linear(tokens, layer.weight).norm(dim=2) + 1e-6).all()


@on_x86
def test_features_in_int8_do_not_depend_on_the_batch(on_backbone):
    transfer, images = on_backbone("ncm").transfer, np.random.default_rng(0).integers(256, size=(16, 32, 32, 3))
    images = (images * np.linspace(0, 1, 16)[:, None, None, None]).astype(np.uint8)
    rounded, exact = (FeatureCache(transfer, CPU, precision).compute for precision in ("int8", "fp32"))
    together = rounded(images)
    assert np.array_equal(np.concatenate([rounded(image[None]) for image in images]), together)
    assert 0 < np.abs(together - exact(images)).max() < 0.1 * np.abs(together).max()


@on_x86
def test_a_run_records_int8_and_keeps_those_features_apart(on_backbone):
    runs = [ccl.train(on_backbone("slda", precision=precision)) for precision in ("int8", "fp32")]
    assert [run.history().environment["precision"] for run in runs] == ["int8", "fp32"]
    assert all("computed" in run.history().environment["features"] for run in runs)
    assert len(list(feature_cache.folder().glob("*-int8.*.sqlite"))) == 1


def test_int8_is_the_default_for_frozen_dinov2_alone_and_a_stored_run_keeps_its_precision(on_backbone):
    dinov2 = {"backbone": "dinov2-small"}
    assert on_backbone("er", **dinov2).precision == "int8"
    others = [on_backbone("er"), on_backbone("er", **dinov2, frozen=False), on_backbone("l2p", **dinov2)]
    assert {config.precision for config in others} == {"auto"}
    stored = ccl.RunConfig.stored(on_backbone("er", **dinov2).model_dump() | {"precision": "auto"})
    assert stored == on_backbone("er", **dinov2, precision="auto") and "precision=auto" in stored.command()
    assert not Experiment(stored).setup().int8
    assert not Experiment(on_backbone("er", frozen=False, precision="int8")).setup().int8
