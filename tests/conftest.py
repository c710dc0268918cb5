import pytest
import torch
from hypothesis import settings

from ccl import RunConfig

torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets a store of its own."""
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def tiny():
    """A real configuration that trains in a fraction of a second: 3 tasks of 6 to 8 steps."""

    def configure(method="er", **settings):
        small = {"tasks": 3, "train_per_class": 16, "batch_size": 16, "epochs": 2, "buffer_size": 20}
        return RunConfig(**{"method": method, "backbone": "mlp", "device": "cpu", **small, **settings})

    return configure
