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
