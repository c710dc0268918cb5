import ccl
from app.page_state import PAGE_ON_SHOW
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


def test_a_corrected_reading_outlasts_the_session_but_not_a_link_with_its_own(visit, until, tmp_path):
    name = upload(tmp_path, filled(*SIGNS))
    app = visit("data", dataset=name)
    settled(app, until, "3 classes from folder level 2")
    picker(app, "Folder level 1").select("class")
    settled(app, until, "<td>Thai/c</td>")

    assert "5 classes from folder levels 1 and 2" in html(visit("train", dataset=name, methods="sgd"))
    assert "2 classes from folder level 1" in html(visit("train", dataset=name, methods="sgd", layout="class/*"))
    app = visit("data", dataset=name)
    settled(app, until, "<td>Thai/c</td>")
    del app.session_state[PAGE_ON_SHOW]  # the same session follows a link that names no reading
    app.query_params.pop("layout")
    settled(app, until, "<td>Thai/c</td>")

    next(button for button in app.button if button.label == "Guess again").click()
    settled(app, until, "3 classes from folder level 2")
    settled(visit("data", dataset=name), until, "3 classes from folder level 2")


def test_removing_an_upload_first_names_what_depends_on_it(visit, until, tmp_path, tiny):
    name = upload(tmp_path, filled("ash", "elm", "fir", "oak"))
    run = ccl.train(tiny(dataset=name, tasks=2))
    trials = [tuned.Trial(params={"lr": rate}, accuracy=50) for rate in (0.1, 0.2)]
    tuned.save(tuned.Tuning(method="er", buffer_size=20, seeds=1, trials=trials, settings={}), run.config)
    app = visit("data", dataset=name)
    asked = html(app.button(key="remove").click().run())
    assert f"1 run: {run.id}" in asked and "tuned on it for ER will be lost" in asked
    assert uploads.stored(uploads.LOCAL) == [name]

    app.button(key="remove").click()  # a dialog's button draws only the dialog again, which AppTest cannot do
    app.button(key="confirm removal").click().run()
    assert (uploads.stored(uploads.LOCAL), ccl.list_runs()) == ([], [run])
