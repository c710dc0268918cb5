import shutil
from pathlib import Path

import pytest

from ccl.methods import METHODS, plugins

EXAMPLE = Path(__file__).parents[2] / "examples" / "weighted_replay.py"


@pytest.fixture(autouse=True)
def unload(monkeypatch):
    """Forgets all plug-ins, as a new process would. That also happens after every test."""

    def forget():
        monkeypatch.setattr(METHODS, "added", {})
        monkeypatch.setattr(plugins, "_loaded", {})

    forget()
    return forget


@pytest.fixture
def file(tmp_path):
    return Path(shutil.copy(EXAMPLE, tmp_path / "my_method.py"))
