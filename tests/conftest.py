import json
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

from ccl import RunConfig
from ccl.cli import main
from ccl.jobs.queue import JobQueue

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


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.005)

    return wait


@pytest.fixture
def awkward_names():
    return ["=1+1", "50%_a&b", "![x](y)", "<b>bold</b>"]


@pytest.fixture
def awkward_data(tmp_path, awkward_names):
    """A small colour dataset whose file and classes have names that some format would take for markup."""
    path, rng = tmp_path / "=50%_a&b ![x](y).npz", np.random.default_rng(0)
    x_train, x_test = rng.integers(256, size=(2, 40, 8, 8, 3), dtype=np.uint8)
    labels = np.arange(40) % 4
    np.savez(path, x_train=x_train, y_train=labels, x_test=x_test, y_test=labels, classes=awkward_names)
    return path


@pytest.fixture
def queue():
    queue = JobQueue(workers=2)
    yield queue
    queue.shut_down()


@pytest.fixture
def small():
    return {"tasks": 2, "train_per_class": 8, "batch_size": 8, "epochs": 1, "backbone": "mlp", "device": "cpu"}


@pytest.fixture
def visit():
    """Draw a page without a browser."""
    from streamlit.testing.v1 import AppTest

    from app.page_state import PAGE_ON_SHOW
    from app.workspace import server

    def draw(page, **query):
        app = AppTest.from_file(str(Path(__file__).parents[1] / "app" / "frame.py"), default_timeout=90).run()
        del app.session_state[PAGE_ON_SHOW]  # the link is opened afresh, even if it leads to Home
        app.switch_page(f"../pages/{page}.py")
        app.query_params.update(query)
        assert not app.run().exception
        return app

    yield draw
    server().queue.shut_down()


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `ccl` in this process."""
    monkeypatch.setattr("signal.signal", lambda *arguments: None)

    def run(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["ccl", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        output = capsys.readouterr()
        assert ending.value.code == code, output.err
        return json.loads(output.out) if "--json" in words else output

    return run
