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
