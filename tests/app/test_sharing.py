import threading

import pytest

from app.watch import sharing
from ccl.errors import UserError


@pytest.fixture
def restless(monkeypatch):
    monkeypatch.setattr(sharing, "REST_FACTOR", 0)


@pytest.fixture(autouse=True)
def rested(monkeypatch):
    monkeypatch.setattr(sharing._View, "last_rest_ends", 0.0)


def test_watchers_get_the_last_view_while_one_renewal_is_under_way(restless):
    key, release, renewals = object(), threading.Event(), []

    def slow():
        renewals.append(release.wait(30))
        return "second"

    assert sharing.recent(key, lambda: "first") == "first"
    assert [sharing.recent(key, slow) for _ in range(30)] == ["first"] * 30
    release.set()
    assert sharing.exact(lambda: renewals) == [True]
    assert sharing.recent(key, lambda: "second") == "second"


def test_a_view_rests_before_it_is_renewed(monkeypatch):
    monkeypatch.setattr(sharing, "REST_FACTOR", 1e12)
    key, calls = object(), []
    for _ in range(3):
        sharing.recent(key, lambda: calls.append("worked"))
    assert sharing.exact(lambda: calls) == ["worked"]


def test_a_view_also_waits_out_the_rest_of_those_before_it(monkeypatch):
    monkeypatch.setattr(sharing, "REST_FACTOR", 1e12)
    sharing.recent(object(), lambda: "costly")
    monkeypatch.setattr(sharing, "REST_FACTOR", 0)
    key, calls = object(), []
    for _ in range(3):
        sharing.recent(key, lambda: calls.append("worked"))
    assert sharing.exact(lambda: calls) == ["worked"]


def test_a_refusal_reaches_the_page_and_is_not_kept(restless):
    def refuse():
        raise UserError("The dataset has changed.")

    key = object()
    with pytest.raises(UserError):
        sharing.recent(key, refuse)
    release = threading.Event()
    with pytest.raises(UserError):
        sharing.recent(key, lambda: release.wait(30))
    release.set()
    sharing.exact(lambda: None)
    assert sharing.recent(key, lambda: True) is True
