from datetime import datetime, timedelta

import pytest

from ccl.data import uploads
from ccl.hosting.host import Host
from ccl.hosting.limits import Limits
from ccl.hosting.visitor import Visitor
from tests.app.test_pages import html, markdown
from tests.data.own_samples import as_zip, filled

SLOW = 1000  # seconds a task, which holds a run at its first steps


@pytest.fixture
def host(queue, monkeypatch):
    """Each `visit` is then a new visitor's."""
    host = Host(Limits(), queue)
    monkeypatch.setattr("app.workspace.server", lambda: host)
    return host


def visitor_of(app, host):
    return Visitor.with_token(app.session_state["token"], host)


@pytest.mark.parametrize("paused", [False, True])
def test_start_on_a_link_changes_nothing_in_its_run(host, visit, tiny, until, paused):
    ann = Visitor("ann", host)
    ((run, _),) = ann.start([tiny()], pace=SLOW)
    ann.steer([run.id], "pause" if paused else "play")
    app = visit("train", run=run.id)
    assert not {"stop", "pause", "step", "resume-watched"} & {button.key for button in app.button}
    app.button(key="start").click().run()
    host.free_workers()

    (own,) = visitor_of(app, host).runs()
    assert own.id == app.query_params["run"] != run.id and own.config.flat() == run.config.flat()
    assert (ann.status(run.id).paused, ann.status(run.id).seconds_per_task, ann.steers(run.id)) == (paused, SLOW, True)
    assert ann.stop_run(run) == run
    until(lambda: run.status == "stopped")


def test_delete_says_whether_the_run_is_gone(host, visit, tiny, until):
    app, ann = visit("runs"), Visitor("ann", host)
    shared, own = (run for run, _ in visitor_of(app, host).start([tiny(seed=0), tiny(seed=1)]))
    ann.start([tiny(seed=0)])
    until(lambda: not host.queue.jobs())
    assert f"kept until {datetime.now() + timedelta(days=180):%d %b %Y}" in markdown(app.run())
    for run, before, after in ((shared, "kept for them", "kept for them"), (own, "will be gone", "is gone")):
        assert before in html(app.button(key=f"delete-{run.id}").click().run())
        app.button(key=f"delete-{run.id}").click()  # AppTest cannot draw a dialog alone
        assert after in html(app.button(key="delete").click().run())
    assert (shared.path.exists(), own.path.exists(), visitor_of(app, host).runs()) == (True, False, [])


def test_a_run_whose_images_have_changed_offers_to_train_again(host, visit, tiny, until, tmp_path):
    app, names = visit("runs"), ("ash", "elm", "fir", "oak")
    ann = visitor_of(app, host)
    name = ann.upload("a.zip", as_zip(tmp_path / "a.zip", filled(*names)).read_bytes())
    ((run, _),) = ann.start([tiny(dataset=name, tasks=2)], pace=SLOW)
    ann.stop_run(run)
    until(lambda: not host.queue.jobs())
    as_zip(uploads.location(name), filled(*names, count=12))
    assert "has changed" in html(app.run().button(key=f"resume-{run.id}").click().run())
    app.button(key=f"again-{run.id}").click().run()
    until(lambda: [run.status for run in ann.runs()] == ["finished", "stopped"])
