import json
import socket
from http.client import HTTPConnection

import pytest

import ccl
from app.live import feeds
from app.room import board, door, showing
from ccl.hosting.rooms import contests
from ccl.hosting.rooms.record import LECTURER, Choice, Contest, Entry, Scene
from ccl.hosting.workspace import Workspace

CHOICE = {"method": "er", "buffer_size": 20, "compute": 1, "lr_factor": 1.0}


@pytest.fixture
def room(queue):
    return Workspace(queue).open_room()


@pytest.fixture
def phone(room):
    """Asks the room's own listener, and gives the status and the body."""
    door.open_for(room, door.LOOPBACK)

    def ask(method, path, secret="a" * 32):
        connection = HTTPConnection(*room.record.door)
        connection.request(method, path.replace("CODE", room.code), headers={"CCL-Seat": secret})
        with connection.getresponse() as response:
            return response.status, response.read()

    yield ask
    door.shut()


def on_phones(room):
    feed = showing.feed_of(room)
    feed.expire()
    return json.dumps(feed.picture().content, ensure_ascii=False)


def entry(seat, validation, test):
    return Entry(seat=seat, choice=Choice(**CHOICE | {"buffer_size": seat}), validation=validation, test=test)


def test_phones_follow_a_run_only_once_the_lecturer_shows_it(room, visit, tiny):
    shown, private = (ccl.train(tiny(method)) for method in ("er", "sgd"))
    app = visit("train", run=shown.id)
    assert "runner" not in on_phones(room)
    app.button(key="show").click().run()
    assert ">ER<" in on_phones(room)
    for page in ("train", "home"):
        visit(page, run=private.id)
        assert "SGD" not in on_phones(room)
    app.button(key="unshow").click().run()
    assert "runner" not in on_phones(room)


def test_phones_get_no_error_since_it_may_name_a_file(room):
    error = {"html": '<div class="notice error" role="alert">/home/ann</div>'}
    room.show(Scene(), lambda: [error, {"columns": [[error, {"html": "a chart"}]], "widths": [1]}])
    assert "a chart" in on_phones(room) and "/home/ann" not in on_phones(room)


def test_phones_get_neither_the_spread_nor_the_answer_early(room, visit):
    app = visit("course", lesson="scenarios", step="2", guess="0")
    assert "spread" not in on_phones(room) and not any(question.answer for question in room.record.questions.values())
    app.button(key="close-question").click().run()
    assert "spread" in on_phones(room) and "✓" not in on_phones(room)
    app.button(key="reveal-question").click().run()
    assert "✓" in on_phones(room)


def test_phones_get_no_test_score_before_the_reveal(room, visit):
    visit("room", view="contest").button(key="begin").click().run()
    with room.changing() as record:
        record.contests[0].entries.append(entry(1, 71.3, 68.4))
    assert "71.3" in on_phones(room) and "68.4" not in on_phones(room)
    contests.reveal(room)
    assert "68.4" in on_phones(room)


def test_the_lesson_of_a_contest_is_told_from_its_scores():
    entries = [entry(1, 72, 68), entry(2, 71, 71), entry(LECTURER, 70, 71.0)]
    assert board.lesson(Contest(buffer_budget=20, compute_budget=2, entries=entries)).startswith(
        "Player 1 won on validation, and falls to place 3 on test. From validation to test, that entry moved by -4.0 "
        "points, and the average entry by -1.0. The lecturer takes place 3 on validation, and 1 on test."
    )


def test_a_laptops_listener_serves_its_room_and_nothing_else(room, phone):
    assert phone("GET", f"/join/{room.code.lower()}")[0] == 200
    token = feeds.shared("private", feeds.Feed(print, dict, 1)).token
    for path in ("/", "/join/222222", f"/live/feeds/{token}/0", "/live/files/..%2F..%2Fpyproject.toml"):
        assert phone("GET", path)[0] == 404
    room.close()
    assert phone("GET", "/join/CODE/picture")[0] == phone("POST", "/join/CODE/seat")[0] == 404


def test_a_phones_bad_request_is_refused_with_a_reason(room, phone):
    room.ask("q", "How much?", ["little", "much"])
    contests.begin(room, 20, 2)
    assert phone("POST", "/join/CODE/seat", secret="")[0] == 400
    bad_entry = "enter?method=er&buffer_size=20&compute=1&lr_factor="
    for request in ("guess", "guess?question=q&option=-1", "enter", f"{bad_entry}nan", f"{bad_entry}1&epochs=9"):
        status, body = phone("POST", f"/join/CODE/{request}")
        assert (status, bool(json.loads(body)["refusal"])) == (409, True)
    assert json.loads(phone("POST", "/join/CODE/guess?question=q&option=1")[1])["guesses"] == {"q": 1}


def test_a_room_whose_port_is_taken_moves_to_another(room, phone):
    door.shut()
    with socket.create_server(before := room.record.door):
        door.open_for(room, door.LOOPBACK)
    assert room.record.door != before and phone("GET", "/join/CODE")[0] == 200
