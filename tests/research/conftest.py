import pytest

import ccl


@pytest.fixture
def here():
    """A Trainer without processes."""

    def train(runs, ended):
        for run in runs:
            try:
                ccl.resume(run)
            except ccl.UserError:
                assert run.status == "failed"
            ended(run)

    return train


@pytest.fixture
def small():
    return {"tasks": 2, "train_per_class": 8, "batch_size": 8, "epochs": 1, "backbone": "mlp", "device": "cpu"}
