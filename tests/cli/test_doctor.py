import torch

import ccl
from ccl.hosting import checkup
from ccl.methods.ccl import CCL


def test_the_doctor_trains_and_leaves_no_run(command, home, monkeypatch):
    monkeypatch.setattr(checkup, "SECONDS", 0.5)
    found = command("doctor", "--json")
    assert torch.__version__.startswith(found["versions"]["torch"]) and found["folders"]["home"] == str(home)
    assert found["trial"]["steps"] > 0
    assert (ccl.list_runs(), [path.name for path in home.iterdir()]) == ([], ["runs"])


def test_the_doctor_fails_where_training_does(command, monkeypatch):
    def fail(*arguments):
        raise MemoryError

    monkeypatch.setattr(CCL, "observe", fail)
    output = command("doctor", code=2)
    assert "Versions" in output.out and "Ready" not in output.out and "ran out of memory" in output.err
