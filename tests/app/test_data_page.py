import ccl
from ccl.data import uploads
from ccl.settings import tuned
from tests.app.test_pages import html
from tests.data.own_samples import as_zip, encoded, filled, noise

SIGNS = ("Latin/a", "Latin/b", "Thai/a", "Thai/b", "Thai/c")


def upload(tmp_path, files, owner=uploads.LOCAL):
    return uploads.keep(owner, "signs.zip", as_zip(tmp_path / "a.zip", files).read_bytes())


def picker(app, label):
    return next(box for box in app.selectbox if box.label == label)


def settled(app, until, text):
    until(lambda: text in html(app.run()))
    assert not app.exception


def test_a_wrong_guess_is_corrected_level_by_level_and_trained(visit, until, tmp_path):
    name = upload(tmp_path, filled(*SIGNS))
    app = visit("data", dataset=name)
    settled(app, until, "3 classes from folder level 2")
    picker(app, "Folder level 2").select("*")
    settled(app, until, "names no class")
    picker(app, "Folder level 1").select("class")
    settled(app, until, "2 classes from folder level 1")
    picker(app, "Folder level 2").select("class")
    settled(app, until, "<td>Thai/c</td>")
    assert dict(app.query_params) == {"dataset": name, "layout": "class/class"}

    app.query_params.clear()
    app.switch_page("../pages/train.py")  # by the menu, so no link carries the layout
    app.query_params.update(dataset=name, methods="sgd", epochs="1")
    assert "5 classes from folder levels 1 and 2" in html(app.run())
    app.button(key="start").click().run()
    until(lambda: [run.status for run in ccl.list_runs()] == ["finished"])
    assert (ccl.list_runs()[0].config.layout, ccl.list_runs()[0].manifest.classes) == ("class/class", list(SIGNS))


def test_a_refusal_offers_the_file_names_that_cure_it(visit, until, tmp_path):
    files = {f"{i}_{('ash', 'elm')[i % 2]}.png": encoded(noise(i)) for i in range(10)}
    app = visit("data", dataset=upload(tmp_path, files))
    settled(app, until, 'class="notice error"')
    picker(app, "Layout, file names").select("*_class")
    settled(app, until, "2 classes from the file names")


def test_a_table_can_only_be_an_upload_of_the_same_owner(visit, until, tmp_path):
    name = upload(tmp_path, filled("x", count=4))
    table = b"file,label\n0.png,ash\n1.png,ash\n2.png,elm\n3.png,elm\n"
    (tmp_path / "labels.csv").write_bytes(table)
    for labels in (uploads.keep("other", "labels.csv", table), str(tmp_path / "labels.csv")):
        settled(visit("data", dataset=name, labels=labels), until, "The label table")
    app = visit("data", dataset=name, labels=uploads.keep(uploads.LOCAL, "labels.csv", table))
    settled(app, until, "2 classes from the column")
    assert "labels.csv" not in picker(app, "Dataset").options


def test_the_study_page_tunes_both_methods(visit, until, tmp_path, monkeypatch):
    monkeypatch.setattr("app.workbench.tuning.TRIALS", 2)
    name = upload(tmp_path, filled("ash", "elm"))
    app = visit("study", dataset=name, epochs="1")
    assert "about" in app.button(key="tune").label
    app.button(key="tune").click()
    settled(app, until, "Validation, before")
    assert [tuned.in_use(ccl.RunConfig(dataset=name, method=m)).effort for m in ("ccl", "er")] == [(2, 1)] * 2
