import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load

import ccl
from ccl.export import archive, report
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue
from ccl.methods import METHODS, plugins
from ccl.research import plans
from ccl.research.sweep import sweep
from ccl.settings.experiment import Experiment
from ccl.store import checkpoints
from ccl.store.create import find_or_create
from tests.app.test_pages import html


def edit(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


def test_a_plug_in_that_is_killed_resumes_to_the_same_weights(file, tiny, until):
    plugins.load(file)
    unbroken = ccl.train(tiny("weighted", train_per_class=150, batch_size=8))
    run, _ = find_or_create(Experiment(unbroken.config), again=True)
    command = [sys.executable, "-m", "ccl.cli", "resume", run.id, "--plugin", str(file)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        until(lambda: run.history().task == 1)
        process.kill()
    assert run.status == "interrupted"
    final, expected = (checkpoints.load(r.checkpoints.after(2))["method"] for r in (ccl.resume(run), unbroken))
    torch.testing.assert_close(final, expected, rtol=0, atol=0)
    assert f"--plugin {file} " in run.config.command()


def test_a_plan_names_its_plug_ins_and_the_workers_get_them(file, small):
    plan = plans.expand(small | {"plugins": [file.name], "method": "weighted", "beta": [0, 1]}, file.parent)
    file.unlink()
    with JobQueue(Processes(), workers=1) as queue:
        assert [run.status for run in sweep(plan, queue).runs] == ["finished"] * 2


def test_an_edit_to_the_file_or_to_its_neighbour_gives_a_new_run(file, tiny):
    neighbour = file.with_name("my_limits.py")
    neighbour.write_text("HARD = 2")
    edit(file, "import torch\n", "import torch\nfrom my_limits import HARD\n")
    edit(file, "< 2", "< HARD")
    runs = []
    for change in ((file, "", ""), (file, "", ""), (neighbour, "2", "0"), (file, "< HARD", "> HARD")):
        edit(*change)
        plugins.load(file)
        runs.append(ccl.train(tiny("weighted")))
    assert runs[0] == runs[1] and len(set(runs)) == 3
    with pytest.raises(ccl.UserError, match="has changed since"):
        runs[0].network()


def test_an_edit_to_a_notebooks_cell_or_constant_gives_a_new_run(file, tiny):
    cell, notebook = file.read_text("utf-8").replace("< 2", "< HARD"), {"__name__": "notebook", "HARD": 2}
    found = []
    for source in (cell, cell, cell.replace("< HARD", "> HARD"), "HARD = 3"):
        exec(source, notebook)
        found.append(find_or_create(Experiment(tiny("weighted")))[0])
    assert found[0] == found[1] and len(set(found)) == 3


def test_an_installed_package_brings_its_method(file, tiny, monkeypatch, caplog):
    (about := file.parent / "mine-1.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[ccl.methods]\nbroken = nowhere\nmine = my_method:WeightedReplay\n")
    monkeypatch.syspath_prepend(file.parent)
    monkeypatch.setattr(METHODS, "_has_searched", False)
    run = ccl.train(tiny("weighted"))
    assert "--plugin" not in run.config.command() and "'broken' is left out" in caplog.text


def test_a_run_whose_method_is_missing_lists_compares_and_exports(file, tiny, unload, visit):
    plugins.load(file)
    run, other = ccl.train(tiny("weighted")), ccl.train(tiny())
    facts = run.as_json()
    unload()

    run, notes = ccl.open_run(run.id), []
    assert run.as_json() == facts
    files = dict(report.files([run, other], networks=False, notify=notes.append))
    assert b"weighted" in files["summary.csv"]
    files = dict(report.files([run], notify=notes.append))
    assert "working.head.weight" in load(files[f"networks/{run.id}.safetensors"]) and "--plugin" in notes[0]
    assert archive.import_run(io.BytesIO(archive.export_run(run))).accuracy == run.accuracy
    for page in ("runs", "compare", "train"):
        assert "weighted" in html(visit(page, run=run.id))
    assert "weighted" not in METHODS


def test_the_app_offers_a_plug_in_with_its_widgets_and_views(file, visit, until):
    plugins.load(file)
    assert visit("methods", method="weighted").code[0].value.startswith("def observe(")
    app = visit("train", methods="weighted", epochs="1", train_per_class="20", slow="false", **{"weighted.beta": "1"})
    app.button(key="start").click().run()
    until(lambda: [run.status for run in ccl.list_runs()] == ["finished"])
    (run,) = ccl.list_runs()
    assert run.config.params["beta"] == 1
    for view in ("heatmap", "shape", "buffer", "losses"):
        shown = html(visit("train", run=run.id, view=view))
        assert "Weighted replay" in shown and "notice error" not in shown


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("@ccl.register\n", "", "registers no method"),
        ('name = "weighted"', 'name = "er"', "name of a built-in"),
        ('name = "weighted"', 'name = "../x"', "needs a name"),
        ("def observe", "def obsrve", "needs an observe"),
        ("import torch", "import torch.", r"my_method.py, line 8"),
        ("import torch", "import nothing_here", "line 8: ModuleNotFoundError"),
        ("    beta: float", "    epochs: float", "'epochs' is a setting of every run"),
        ("loss.backward()", "loss.backwards()", "my_method.py, line 34: AttributeError"),
        ('return {"loss": loss}', "return loss", "must return named losses"),
    ],
)
def test_an_authors_mistake_is_named(file, tiny, old, new, message):
    edit(file, old, new)
    with pytest.raises(ccl.UserError, match=message):
        plugins.load(file)
        ccl.train(tiny("weighted"))


def test_the_example_passes_the_check_command(file, command):
    found = command("methods", "check", str(file), "--json")
    assert [one["check"] for one in found if one["passed"]][-4:] == [
        "learns in Si-Blurry",
        "keeps to its buffer",
        "repeats",
        "resumes",
    ]


def test_the_example_notebook_runs(capsys):
    cells = json.loads((Path(__file__).parents[2] / "examples" / "notebook.ipynb").read_text("utf-8"))["cells"]
    scope = {"__name__": "notebook"}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), scope)
    assert scope["sgd"].metrics["stability"] < 50 and capsys.readouterr().out.startswith("100% of the test")
