import numpy as np
import pytest

import ccl
from app.navigation import ASSETS
from ccl.cli import research
from ccl.data.dataset import Dataset, Split
from ccl.data.public import DOWNLOADS, cache
from ccl.jobs import processes
from ccl.jobs.threads import Threads
from ccl.methods import METHODS
from ccl.research import reproduce
from ccl.settings import published


def plant(name, shape):
    """Noise, in place of a download."""
    (folder := DOWNLOADS[name].folder).mkdir(parents=True)
    split = Split(np.random.default_rng(0).integers(256, size=(40, *shape), dtype=np.uint8), np.arange(40) % 10)
    cache.save(cache.location(folder, name), Dataset(tuple("0123456789"), split, split))


def test_the_command_gives_its_time_first_and_ends_with_each_published_figure(command, monkeypatch):
    plant("mnist", (28, 28, 1))
    monkeypatch.setattr(processes, "Processes", lambda gpu_share: Threads())
    words = ["reproduce", "seq-mnist", "--methods", "er", "pnn", "--seeds", "2", "--set", "epochs=2"]
    assert "Runs: 4, of which 0 are finished" in command(*words, "--dry-run").err and not ccl.store.list_runs()

    output = command(*words)
    assert output.err.startswith("These runs leave the published protocol in epochs") and "Runs: 4" in output.err
    assert "80.4 ± 1.9" in output.out and output.out.count("n/a") == 3 and "figures agree" not in output.out
    assert "ER differs from the published protocol in epochs" in output.out

    class_il, task_il, pnn = command(*words, "--json")
    runs = sorted((run for run in ccl.store.list_runs() if run.config.method == "er"), key=lambda run: run.config.seed)
    assert class_il["accuracies"] == [round(run.metrics["average_accuracy"], 2) for run in runs]
    assert task_il["accuracies"] == [round(run.metrics["task_il_accuracy"], 2) for run in runs]
    assert (pnn["published"]["mean"], len(ccl.store.list_runs())) == (99.23, 4)
    one = ["reproduce", "seq-mnist", "--methods", "er", "--seeds", "1"]
    assert "0 of 2 figures agree" in command(*one).out
    (only,) = command(*one, "--set", "tasks=10", "--json")
    assert only["published"]["setting"] == "Class-IL"
    assert "Published, for a buffer of 500" in command(*one, "--buffer-size", "5120").out


def test_the_benchmarks_cover_every_published_accuracy_but_the_ablations():
    covered = set()
    for name in reproduce.BENCHMARKS:
        assert name in research.BENCHMARKS
        for buffer in (500,) if name.startswith("seq-cifar100-") else (200, 500):
            figures = (f for c in reproduce.plan(name, [], 1, {"buffer_size": buffer}) for f in published.beside(c))
            covered |= {(f.benchmark, f.setting, f.method, str(f.buffer or "")) for f in figures}
    rows = [row for row in published.rows() if row["metric"] == "accuracy" and "without" not in row["method"]]
    assert covered == {(row["benchmark"], row["setting"], row["method"], row["buffer"]) for row in rows}


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["perm-mnist"], "permuted-mnist"),
        (["seq-mnist", "--methods", "er,ccl"], "CCL has no published figure"),
        (["seq-cifar100-10"], "--buffer-size 500"),
        (["seq-mnist", "--set", "dataset=fashion"], "cannot be set here"),
        (["seq-mnist", "--methods", "er", "--set", "scenario=domain"], "With these settings"),
        (["seq-mnist"], "ccl data fetch mnist"),
    ],
)
def test_what_cannot_be_reproduced_is_explained(command, words, error):
    assert error in command("reproduce", *words, code=2).err


@pytest.mark.parametrize(("ours", "std", "agrees"), [(53, 0.1, True), (46.9, 1, False), (46, 2, True), (55, 2, False)])
def test_a_cell_agrees_within_three_points_or_two_deviations(ours, std, agrees):
    figure = published.PublishedResult("", "", "", 0, 50, std, "")
    cell = reproduce.Cell(method="", revision=1, command="", device="", accuracies=(ours,), published=figure)
    assert cell.agrees is agrees


@pytest.mark.parametrize("benchmark", [file.stem for file in sorted((ASSETS / "reproduced").glob("*.json"))])
def test_the_shipped_cells_are_of_todays_preset_and_methods(benchmark):
    """If this fails, run `ccl reproduce BENCHMARK --json > assets/reproduced/BENCHMARK.json`."""
    today = {config.method: config for config in reproduce.plan(benchmark, [], 1, {})}
    for cell in reproduce.CELLS.validate_json((ASSETS / "reproduced" / f"{benchmark}.json").read_bytes()):
        config = today[cell.method]
        assert (cell.command, cell.revision) == (config.command(for_sh=True), METHODS[cell.method].revision)
        assert cell.published in published.beside(config)


def test_a_card_shows_its_reproduced_cells(visit):
    cells = reproduce.CELLS.validate_json((ASSETS / "reproduced" / "permuted-mnist.json").read_bytes())
    ours, theirs = next(cell for cell in cells if cell.method == "si").figures()
    page = "".join(element.proto.body for element in visit("methods", method="si").get("html"))
    assert ours in page and theirs in page and "real runs" in page
