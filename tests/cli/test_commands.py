import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ccl.methods import METHODS

TINY = ["--tasks", "2", "--train-per-class", "8", "--epochs", "1", "--backbone", "mlp"]


@pytest.fixture
def ccl(command):
    return command


def test_a_run_is_the_same_document_in_every_command(ccl):
    run = ccl("train", *TINY, "--buffer-size", "10", "--set", "lr=0.02", "--json")
    assert (run["status"], run["steps"], run["tasks"]) == ("finished", 4, [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]])
    assert (run["config"]["params"]["lr"], run["accuracy"][0][1]) == (0.02, None)
    assert list(run["networks"]) == ["working", "shape", "semantic"]
    assert ccl("show", run["run"][:9], "--json") == ccl("resume", run["run"], "--json") == run
    assert ccl("runs", "--json") == [run]
    assert f"{run['metrics']['average_accuracy']:.1f}%" in ccl("show", run["run"]).out
    assert len(ccl("robustness", run["run"], "--images", "10", "--json")["corruptions"]) == 19


def test_asking_twice_reuses_the_run_and_says_so(ccl):
    ccl("train", *TINY)
    assert "has these very settings" in ccl("train", *TINY).err
    assert len(ccl("runs", "--json")) == 1
    ccl("train", *TINY, "--again")
    assert len(ccl("runs", "--json")) == 2


def test_a_study_and_a_sweep_print_their_documents(ccl, tmp_path):
    found = ccl("study", "--dataset", "fashion-colour", "--seeds", "2", *TINY, "--workers", "1", "--json")
    assert [len(scores) for scores in found["arms"].values()] == [2] * 6
    assert found["interval"][0] <= found["difference"] <= found["interval"][1]

    plan = 'dataset = "fashion-colour"\nseed = [0, 1]\ntasks = 2\ntrain_per_class = 8\nepochs = 1\nbackbone = "mlp"'
    (tmp_path / "plan.toml").write_text(plan)
    assert [run["run"] for run in ccl("sweep", str(tmp_path / "plan.toml"), "--json")] == found["runs"]["ccl"]


def test_a_run_leaves_as_a_report_a_file_and_a_command(ccl, tmp_path):
    run = ccl("train", *TINY, "--json")
    ccl("report", run["run"], "--out", str(tmp_path / "out"), "--no-networks")
    assert f"{run['metrics']['average_accuracy']:.1f}" in (tmp_path / "out" / "table.tex").read_text()
    _, *words = shlex.split((tmp_path / "out" / "commands.sh").read_text(), comments=True)
    assert ccl(*words, "--json") == run
    ccl("export", run["run"], str(tmp_path / "best.cclrun"))
    assert ccl("import", str(tmp_path / "best.cclrun"), "--json")["accuracy"] == run["accuracy"]


def test_methods_lists_what_each_declares(ccl):
    listed = {method["name"]: method for method in ccl("methods", "--json")}
    assert list(listed) == list(METHODS)
    assert (listed["pnn"]["scenarios"], listed["derpp"]["params"]["beta"]["symbol"]) == (["task"], "β")
    assert "shape_filter" in ccl("methods", "ccl").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "--set", "lr"], "KEY=VALUE"),
        (["train", "--scenario", "klass"], "scenario cannot be 'klass'"),
        (["train", "--dataset", "mnist"], "ccl data fetch mnist"),
        (["show", "[red]x"], "There is no run '[red]x'"),
        (["data", "check", "nowhere"], "nowhere"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(ccl, words, message):
    output = ccl(*words, code=2)
    assert message in output.err
    assert output.out == ""


@pytest.mark.parametrize(("code", "absent"), [("import ccl.cli", "torch"), ("import ccl.cli; ccl.train", "streamlit")])
def test_start_up_imports_no_more_than_it_needs(code, absent):
    check = f"{code}; import sys; sys.exit('{absent}' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize(("method", "figures"), [("ccl", 5), ("joint", 3)])
def test_training_ends_with_the_matrix_and_a_few_figures(ccl, method, figures):
    printed = ccl("train", *TINY, "--method", method).out
    matrix, _, table = printed.partition("Metric")
    assert "After task" in matrix and "n/a" not in printed
    assert sum(any(map(str.isdigit, line)) for line in table.splitlines()) == figures
    shown = ccl("show", method).out
    assert "Calibration error" in shown and "n/a" not in shown


def test_listing_and_showing_runs_imports_no_pytorch(ccl, awkward_data, home):
    backbone = ["--backbone", "timm:test_resnet", "--set", "weights=random", "--set", "image_size=32"]
    run = ccl("train", "--dataset", str(awkward_data), "--method", "ncm", *backbone, "--json")["run"]
    shutil.copytree(Path(__file__).parents[1] / "samples" / "photos" / "v1" / "runs", home / "runs", dirs_exist_ok=True)
    commands = [["runs"], ["runs", "--json"], ["show", run], ["show", "joint"], ["show", run, "--json"]]
    code = f"""
import contextlib, sys
from ccl.cli import main
for sys.argv[1:] in {commands}:
    with contextlib.suppress(SystemExit):
        main()
sys.exit("torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=False)
    assert (done.returncode, done.stderr, done.stdout.count("Average accuracy")) == (0, "", 2)
