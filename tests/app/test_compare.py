import shutil

import ccl


def test_the_link_picks_the_tables_columns_and_the_charts_of_the_protocol(visit, tiny):
    runs = [ccl.train(tiny(buffer_size=size, eval_every=2, test_per_class=10)) for size in (10, 20)]
    names = ",".join(run.id for run in runs)
    app = visit("compare", run=names, columns="buffer_size", metrics="minimum_accuracy")
    lowest = " & ".join(f"{run.metrics['minimum_accuracy']:.1f}" for run in runs)
    assert "Buffer 10 & Buffer 20" in app.code[0].value and f"ER & {lowest}" in app.code[0].value

    app.multiselect[2].set_value([]).run()
    assert "ER (buffer\\_size=10)" in app.code[0].value
    for view, words in {"during": "The stability gap", "calibration": "overconfident"}.items():
        assert any(words in part.proto.body for part in visit("compare", run=names, view=view).get("html"))


def test_compare_takes_every_run_and_names_those_of_a_link_that_it_cannot(visit, tiny):
    first = ccl.train(tiny(tasks=2, test_per_class=5))
    for seed in range(1, 102):  # copies, since only their number matters
        copy = shutil.copytree(first.path, first.path.with_name(f"er-{seed}"), ignore=shutil.ignore_patterns("*.pt"))
        about = first.manifest.model_copy(update={"key": str(seed), "config": first.manifest.config | {"seed": seed}})
        (copy / "run.json").write_text(about.model_dump_json())
    assert "n = 102 seeds" in visit("compare").code[0].value
    app = visit("compare", run=",".join([*(run.id for run in ccl.list_runs()), "er-gone"]))
    assert "n = 102 seeds" in app.code[0].value
    assert any("not among your finished runs: er-gone" in part.proto.body for part in app.get("html"))
