import shutil
import subprocess

import pytest

import ccl
from ccl.analysis.tables import Table
from ccl.export import paper
from ccl.research.compare import pool
from ccl.research.layout import PLAIN, Layout

BY_BUFFER = Layout(columns=("buffer_size",))


@pytest.fixture
def table(tiny):
    def of(*settings, layout=PLAIN):
        runs = [ccl.train(tiny(**{"tasks": 2, "epochs": 1, "test_per_class": 20} | one)) for one in settings]
        return paper.table(pool(runs), layout)

    return of


def test_methods_by_buffer_with_joint_as_a_bound(table):
    made = table({"method": "joint"}, {"method": "sgd"}, {"buffer_size": 100}, {"buffer_size": 20}, layout=BY_BUFFER)
    assert list(made.headers) == ["Method", "Buffer 20", "Buffer 100"]
    sgd, er, joint = made.rows
    assert [sgd[0], er[0], joint[0]] == ["SGD", "ER", "JOINT"] and sgd[1] == sgd[2] and er[1] != er[2]
    assert made.marks == {(int(float(er[c]) > float(sgd[c])), c): "best" for c in (1, 2)}
    assert "n = 1" in made.caption and "2 tasks of 5 classes" in made.caption and not made.warnings


def test_the_lowest_forgetting_is_the_best(table):
    made = table({"method": "sgd", "epochs": 4}, {"epochs": 4}, layout=Layout(metrics=("forgetting",)))
    scores = [float(row[1]) for row in made.rows]
    assert made.marks == {(scores.index(min(scores)), 1): "best"}


@pytest.mark.parametrize(
    ("settings", "lead"),
    [({}, "Average"), ({"tasks": "3,3,2,2"}, "Pooled"), ({"scenario": "gcil-uniform", "tasks": 4}, "Pooled")],
)
def test_uneven_tasks_lead_with_the_accuracy_on_all_images(table, settings, lead):
    assert table(settings).headers[1] == f"{lead} accuracy"


def test_a_difference_that_nobody_asked_for_is_a_warning(table):
    runs = {"method": "sgd"}, {"epochs": 2}
    made = table(*runs, layout=BY_BUFFER)
    assert "Rows differ in epochs" in made.warnings[0] and "1 for SGD; 2 for ER" in made.warnings[0]
    assert "Rows also differ in epochs" in made.caption and "% Warning: Rows differ in epochs" in made.latex()
    assert not table(*runs, layout=Layout(rows=("method", "epochs"))).warnings


def test_orders_are_averaged_unless_they_make_the_columns(table):
    runs = {"order_seed": 0}, {"order_seed": 1}
    [[_, together]] = table(*runs, layout=Layout(metrics=("average_accuracy",))).rows
    [[_, *apart]] = table(*runs, layout=Layout(columns=("order_seed",))).rows
    assert float(together.split(" ± ")[0]) == pytest.approx(sum(map(float, apart)) / 2, abs=0.1)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_whatever_the_names(table, tmp_path, awkward_data, awkward_names):
    names = [
        *awkward_names,
        r"\input{nowhere}",
        "[1cm]",
        "*",
        "a\n\nb",
        "^^5cend",
        "$#~}{",
        "`\"'' --- <|>",
        "cafe\u0301",
    ]
    typed = Table(names, [[name, *names[1:]] for name in names], " ".join(names), names, {(0, 1): "best"}, names)
    real = table({"dataset": str(awkward_data)}, {"seed": 0}, {"seed": 1}, layout=Layout(columns=("dataset",)))
    body = typed.latex() + real.latex()
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}\listoftables{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, "utf-8")
    words = ["pdflatex", "-draftmode", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    for _ in range(2):  # the second pass reads the captions back
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout


def test_a_name_that_pdflatex_cannot_set_is_a_warning(table, awkward_data):
    [warning] = table({"dataset": str(awkward_data.rename(awkward_data.with_name("Łódź 猫.npz")))}).warnings
    assert "cannot set '猫'" in warning
