import subprocess
import sys
import time

import pytest

import ccl

SLOW_METHOD = """
import pathlib, time
import ccl

@ccl.register
class Slow(ccl.Learner):
    name = "slow"

    def observe(self, batch):
        here = pathlib.Path(__file__)
        here.with_name("in a step").touch()
        while not here.with_name("go on").exists():
            time.sleep(0.01)
        return self.descend({"loss": self.cross_entropy(self.working(batch.inputs), batch)})
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM that a program can catch")
def test_a_second_sigterm_does_not_cut_the_saving_short(tmp_path, until):
    (tmp_path / "slow.py").write_text(SLOW_METHOD)
    words = ["train", "--plugin", tmp_path / "slow.py", "--method", "slow", "--backbone", "mlp"]
    with subprocess.Popen([sys.executable, "-m", "ccl.cli", *words], stderr=subprocess.DEVNULL) as process:
        try:
            until((tmp_path / "in a step").exists)
            for _ in range(2):
                process.terminate()
                time.sleep(0.5)
        finally:
            (tmp_path / "go on").touch()
    assert (process.returncode, [run.status for run in ccl.list_runs()]) == (130, ["stopped"])
