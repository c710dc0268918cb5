import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app import sheet
from app.live import feeds
from ccl.errors import UserError


def counting(lifetime, facts=dict, **rest):
    drawn = []
    return feeds.Feed(lambda _: (drawn.append(1), sheet.html(str(len(drawn)))), facts, lifetime, **rest), drawn


@pytest.fixture
def costly(monkeypatch):
    monkeypatch.setattr(feeds, "COSTLY_SECONDS", -1)
    monkeypatch.setattr(feeds, "_rests", feeds.Rests())


def test_a_hundred_viewers_cost_one_drawing():
    key, made = object(), [counting(lifetime=600) for _ in range(100)]
    with ThreadPoolExecutor(8) as viewers:
        versions = set(viewers.map(lambda pair: feeds.shared(key, pair[0]).picture().version, made))
    assert (len(versions), sum(len(drawn) for _, drawn in made)) == (1, 1)


def test_a_slow_drawing_holds_up_neither_its_other_viewers_nor_other_views():
    slow, begun, release = feeds.Feed(lambda _: sheet.html("old"), dict, 0), threading.Event(), threading.Event()
    slow.picture()
    slow.draw = lambda _: (begun.set(), release.wait(30), sheet.html("new"))
    with ThreadPoolExecutor(1) as viewer:
        renewal = viewer.submit(slow.picture)
        begun.wait(30)
        assert slow.picture(wait=False).parts == [{"html": "old"}]
        assert counting(0)[0].picture().parts == [{"html": "1"}]
        release.set()
        assert renewal.result().parts == [{"html": "new"}]


def test_a_costly_view_rests_until_the_run_ends(costly):
    facts = {"over": False}
    feed, _ = counting(0, facts.copy, rest_factor=1e12)
    assert [feed.picture().parts for _ in range(3)] == [[{"html": "1"}]] * 3
    facts["over"] = True
    assert feed.picture().content == {"over": True, "parts": [{"html": "2"}]}


def test_a_costly_view_also_waits_out_the_rest_of_those_before_it(costly):
    feeds._rests.book(600)
    feed, drawn = counting(0, rest_factor=1e-12)
    assert [feed.picture() and len(drawn) for _ in range(3)] == [1, 1, 1]


def test_a_refusal_is_shown_in_place_of_the_view():
    def refuse(_):
        raise UserError("The dataset has changed.")

    assert "The dataset has changed." in feeds.Feed(refuse, dict, 0).picture().parts[0]["html"]


def test_a_run_that_waits_in_line_is_drawn_again_only_when_its_place_changes():
    places = [3]
    feed, drawn = counting(0, waiting=lambda: places[-1])
    counts = []
    for place in (3, 3, 2, 2, None, None):
        places.append(place)
        feed.picture()
        counts.append(len(drawn))
    assert counts == [1, 1, 2, 2, 3, 4]
