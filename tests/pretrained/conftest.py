import numpy as np
import pytest

from ccl import RunConfig


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """An empty cache of weights, and no way to the hub."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("it went to the hub"))
    return tmp_path / "hub"


@pytest.fixture
def photos(tmp_path):
    """Four classes, each a coarse pattern of its own under noise: 32 training and 16 test images."""
    rng, labels = np.random.default_rng(0), np.arange(48) % 4
    patterns = rng.integers(200, size=(4, 2, 2, 3)).repeat(16, 1).repeat(16, 2)
    images = (patterns[labels] + rng.integers(56, size=(48, 32, 32, 3))).astype(np.uint8)
    path = tmp_path / "photos.npz"
    np.savez(path, x_train=images[:32], y_train=labels[:32], x_test=images[32:], y_test=labels[32:])
    return str(path)


@pytest.fixture
def settings(photos):
    """timm's own miniature of a vision transformer, with random weights."""
    backbone = {"backbone": "timm:test_vit", "weights": "random", "image_size": 32}
    return {"dataset": photos, "epochs": 1, "batch_size": 8, "buffer_size": 8, "device": "cpu", "threads": 1} | backbone


@pytest.fixture
def on_backbone(settings):
    return lambda method, **more: RunConfig(**settings | {"method": method} | more)
