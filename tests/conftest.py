import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets a store of its own."""
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
