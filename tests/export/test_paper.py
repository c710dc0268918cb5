import csv
import html
import io
import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ccl
from ccl.analysis.tables import Table, as_latex
from ccl.export import paper, report
from ccl.research.compare import pool
from ccl.research.layout import PLAIN, TableSpec

BY_BUFFER = TableSpec(columns=("buffer_size",))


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
    made = table({"method": "sgd", "epochs": 4}, {"epochs": 4}, layout=TableSpec(metrics=("forgetting",)))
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
    assert not table(*runs, layout=TableSpec(rows=("method", "epochs"))).warnings


def test_orders_are_averaged_unless_they_make_the_columns(table):
    runs = {"order_seed": 0}, {"order_seed": 1}
    [[_, together]] = table(*runs, layout=TableSpec(metrics=("average_accuracy",))).rows
    [[_, *apart]] = table(*runs, layout=TableSpec(columns=("order_seed",))).rows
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
    real = table({"dataset": str(awkward_data)}, {"seed": 0}, {"seed": 1}, layout=TableSpec(columns=("dataset",)))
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


def test_buffer_sizes_as_rows_keep_the_methods_names(table):
    runs = {"method": "sgd"}, {"buffer_size": 20}, {"method": "der", "buffer_size": 40}
    by_buffer = TableSpec(rows=("buffer_size",))
    assert [row[0] for row in table(*runs, layout=by_buffer).rows] == ["SGD", "ER (Buffer 20)", "DER (Buffer 40)"]
    assert table(runs[1], layout=by_buffer).rows[0][0] == "ER (Buffer 20)"
    across = table(*runs, layout=TableSpec(rows=("buffer_size",), columns=("method",)))
    assert [row[0] for row in across.rows] == ["No buffer", "Buffer 20", "Buffer 40"]


def test_an_ablation_never_goes_by_its_methods_name(table):
    control = {"method": "ccl", "shape_filter": "rgb", "buffer_size": 40}
    assert table(control, {}).rows[1][0] == "CCL (buffer_size=40, shape_filter=rgb)"
    names = [row[0] for row in table(control, {"method": "ccl"}, layout=BY_BUFFER).rows]
    assert names == ["CCL (shape_filter=rgb)", "CCL (shape_filter=sobel)"]


def test_the_csv_the_latex_and_the_screen_agree_for_any_rows_and_columns(tiny):
    cases = [{"method": "sgd"}, {}, {"buffer_size": 40}, {"lr": 0.01}, {"method": "der", "epochs": 2}]
    cases += [{"steps_per_task": 2, "epochs": epochs} for epochs in (1, 2)]
    quick = {"tasks": 2, "epochs": 1, "test_per_class": 20}
    runs = [ccl.train(tiny(**quick | case, order_seed=order)) for case in cases for order in (0, 1)]
    keys = ["method", "buffer_size", "order_seed", "lr", "epochs", "alpha", "steps_per_task"]

    @settings(max_examples=60)
    @given(st.sets(st.sampled_from(runs), min_size=1), st.lists(st.sampled_from(keys), unique=True), st.integers(0, 3))
    def check(chosen, named, rows):
        groups = pool(run for run in runs if run in chosen)
        named = [key for key in named if key == "order_seed" or any(key in group.facts for group in groups)]
        layout = TableSpec(tuple(named[:rows]), tuple(named[rows:]), ("average_accuracy",))
        made = paper.table(groups, layout)
        lines = list(csv.DictReader(io.StringIO(report.summary_csv(groups, layout))))
        assert sum(int(line["seeds"]) for line in lines) == len(chosen)
        assert len({line["group"] for line in lines}) == len(lines)

        in_csv = {}
        for line in lines:
            assert line["method"].upper() in line["row"] + line["column"]
            figures = (f"{float(text):.1f}" for part in ("mean", "std") if (text := line[f"average_accuracy_{part}"]))
            figures = " ± ".join(figures)
            in_csv |= {(line["row"], column or "Average accuracy"): figures for column in line["column"].split("; ")}
        *_, headers = (re.findall("<th>(.*?)</th>", line) for line in made.html().splitlines() if "<th>" in line)
        screen = [re.findall("<td>(.*?)</td>", line) for line in made.html().splitlines() if "<td>" in line]
        screen = [[html.unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in screen]
        assert in_csv == {
            (name, header): cell.partition(" (n=")[0]
            for name, *cells in screen
            for header, cell in zip(headers[1:], cells, strict=True)
            if cell != "n/a"
        }

        def bare(latex):
            latex = re.sub(r"\\(begin|end){tabular}(\[.\]{@{}.@{}})?|\\(textbf|underline|scriptsize|,|\\)", "", latex)
            return re.sub(r"[{}\s]", "", latex)

        body = bare(made.latex().partition(r"\toprule")[2])
        assert all(bare("&".join(map(as_latex, row))) in body for row in (headers, *screen))

    check()


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("slda", "one pass over the data"),
        ("slda", "backbone mlp with its random first weights"),
        ("slda", "no augmentation"),
        ("joint", "3 epochs on all tasks together"),
        ("gdumb", "taken on its buffer alone"),
        ("generative-classifier", "a dense VAE for each class"),
        ("co2l", "its own resized crops and colour changes"),
    ],
)
def test_a_caption_says_what_each_method_did(table, method, words):
    shared = {"epochs": 3, "crop": 2}
    alone = table(shared | {"method": method})
    assert words in alone.caption
    together = table(shared | {"method": "sgd"}, shared, shared | {"method": method}).caption
    assert re.search(rf"\({alone.rows[0][0]}: [^)]*{words}", together) and "3 epochs per task" in together


@pytest.mark.parametrize("method", ["slda", "packnet", "pathnet", "den"])
def test_a_captions_epochs_are_those_that_were_trained(tiny, method):
    scenario = "class" if method == "slda" else "task"
    run = ccl.train(tiny(method, scenario=scenario, tasks=2, epochs=4, test_per_class=5))
    epochs = sorted({steps // 5 for steps in run.manifest.task_steps})  # 80 images in batches of 16
    words = "one pass" if epochs == [1] else f", {' to '.join(map(str, epochs))} epochs per task"
    assert words in paper.table(pool([run])).caption and epochs != [4]
