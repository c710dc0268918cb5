import asyncio
import json
import random
import re
import socket
from html import escape
from http.client import HTTPConnection

import pytest

import ccl
from app import main, sheet
from app.live import feeds
from app.page_state import Session
from app.room import board, door, showing
from ccl.hosting import contests
from ccl.hosting.rooms import tables
from ccl.hosting.rooms.record import LECTURER, Choice, Contest, Entry, Scene
from ccl.hosting.workspace import Workspace
from tests.app.test_pages import html
from tests.teaching.test_lessons import LESSON, written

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
        assert ">SGD<" not in on_phones(room)
    app.button(key="unshow").click().run()
    assert "runner" not in on_phones(room)


def test_phones_get_no_error_since_it_may_name_a_file(room):
    error = {"html": '<div class="notice error" role="alert">/home/ann</div>'}
    room.show(Scene(), lambda: [error, {"columns": [[error, {"html": "a chart"}]], "widths": [1]}])
    assert "a chart" in on_phones(room) and "/home/ann" not in on_phones(room)


def marks(room):
    return [row[-2:] for row in tables.guesses(room.record).rows]


def test_phones_get_neither_the_spread_nor_the_answer_early(room, visit):
    app = visit("course", lesson="scenarios", step="1", guess="0")
    (question,) = room.record.questions.values()
    assert "spread" not in on_phones(room) and "right" not in showing.feed_of(room).picture().facts["question"]
    for key in ("close-question", "reveal-question"):  # after which the experiment plays
        app.button(key=key).click().run()
        assert "spread" in on_phones(room) and "✓" not in on_phones(room) + html(app)
        assert escape(question.evidence) not in on_phones(room)
    app.session_state["cue"].first = False  # as the browser reports at the end
    assert "✓" in html(app.run()) and "✓" in on_phones(room) and escape(question.evidence) in on_phones(room)


def test_a_rooms_answer_is_that_of_the_question_asked_whatever_happens_while_it_plays(room, visit):
    app = visit("course", lesson="scenarios", step="1")
    ((name, question),) = room.record.questions.items()
    room.guess(1, name, question.options.index("Class-IL"))
    for key in ("close-question", "reveal-question", "next"):
        app.button(key=key).click().run()
    assert marks(room) == [["Class-IL", 1]]
    other = visit("course", lesson="scenarios", step="1", method="er")
    assert marks(room) == [["Class-IL", 1]] and 'class="spread"' not in html(other) and not room.record.scene.question


def test_an_open_question_or_contest_stays_on_the_phones_while_the_lecturer_looks_around(room, visit):
    app = visit("course", lesson="scenarios", step="1")
    asked = room.record.scene
    app.switch_page("../pages/room.py")
    for view in ("join", "ask", "contest", "guesses"):
        app.session_state["state of room"] = Session({"view": view})
        assert not app.run().exception and room.record.scene == asked
    visit("room", view="contest").button(key="begin").click().run()
    visit("room", view="join")
    assert room.record.scene.contest


def test_the_race_takes_no_open_question_off_the_phones(room, visit, tiny):
    run, name = ccl.train(tiny("sgd")), room.ask_typed("Tea?", ["Yes", "No"])
    room.show(Scene(question=name))
    showing.offer([run], feeds.Feed(print, dict, 1), unasked=True)
    assert room.record.scene.question == name
    room.close_question(name)
    showing.offer([run], feeds.Feed(print, dict, 1), unasked=True)
    assert room.record.scene.runs == [run.id]


def test_a_typed_question_is_asked_marked_and_followed_by_a_poll(room, visit):
    app = visit("room", view="ask")
    app.text_input[0].set_value("Is <b>1</b> < 2?")
    app.text_area[0].set_value("*a*, b").run().button(key="ask").click().run()
    assert "line of its own" in html(app) and app.text_input[0].value == "Is <b>1</b> < 2?"
    app.text_area[0].set_value(" *a* \r\n\r\n<i>b\r\n").run().selectbox[0].set_value("<i>b")
    app.button(key="ask").click().run()
    room.guess(1, room.record.scene.question, 0)
    app.run().button(key="close-question").click().run()
    assert "&lt;b&gt;1" in html(app) and "✓" not in html(app) + on_phones(room)
    app.button(key="reveal-question").click().run()
    assert "✓ &lt;i&gt;b" in on_phones(room) and marks(room) == [["<i>b", 0]]
    app.button(key="mark-0").click().run().button(key="another").click().run()
    app.text_input[0].set_value("Tea?")
    app.button(key="ask").click().run()
    room.guess(1, room.record.scene.question, 1)
    app.button(key="close-question").click().run()
    assert ">No<" in on_phones(room) and marks(room) == [["*a*", 1], [None, None]]


def test_a_typed_question_outlasts_a_step_of_words_and_is_not_taken_for_a_lessons(room, visit, tmp_path, monkeypatch):
    monkeypatch.setenv("CCL_COURSE", str(written(tmp_path / "course", LESSON)))
    name = room.ask_typed("Which scenario tells the network the task?", ["Class-IL", "Task-IL"])
    asking = visit("room", view="ask")
    course = visit("course", step="3")
    assert room.record.scene.question == name
    course.button(key="back").click().run()
    assert [one.right for one in room.record.questions.values()] == [[], ["Task-IL"]]
    asking.run().button(key="withdraw").click().run()
    assert name not in room.record.questions and "question" not in showing.feed_of(room).facts()


@pytest.fixture
def waiting(room, monkeypatch):
    """A try as a restart leaves it."""
    monkeypatch.setattr(contests, "attempt", lambda *_: contests.Scores(71.3, 68.4, ""))
    contests.begin(room, 20, 2)
    with room.changing() as record:
        record.contests[0].entries.append(Entry(seat=LECTURER, choice=Choice(**CHOICE)))
    return lambda: contests.current(room).entries[0].waiting


def test_a_waiting_try_trains_when_the_app_starts(waiting, until, monkeypatch, queue):
    monkeypatch.setattr("app.workspace.server", lambda: Workspace(queue))
    monkeypatch.setattr("gc.freeze", lambda: None)

    async def serve():
        async with main.serving(None):
            until(lambda: not waiting())

    asyncio.run(serve())


def test_the_phones_keep_tries_going_whatever_they_are_shown(room, waiting, until):
    on_phones(room)
    until(lambda: not waiting())


def test_the_lecturer_sees_their_tries_and_is_asked_before_the_reveal(room, waiting, visit, until):
    app = visit("room", view="contest")
    until(lambda: not waiting())
    assert app.run().button(key="enter").label == "Train try 2 of 3"
    assert [button.key for button in app.get("popover")[0].button] == ["reveal"]
    assert "Your try 1: ER, 20 images, compute 1, rate" in "".join(one.proto.json for one in app.get("bidi_component"))


def test_equal_scores_share_a_place_wherever_it_is_told():
    generator = random.Random(0)
    for _ in range(50):
        scores = [generator.choice([60, 61, 61.04, 62]) for _ in range(8)]
        entries = [entry(seat, scores[seat], scores[4 + seat]) for seat in generator.sample(range(4), 4)]
        contest = Contest(buffer_budget=20, compute_budget=2, entries=entries, closed=True)
        drawn = json.dumps(sheet.record(lambda contest=contest: board.draw(contest)))
        places = [1 + sum(int(other) > int(own) for other in scores[:4]) for own in scores[:4]]
        for seat, place in enumerate(places):
            assert (
                f"{place}. {board.player(seat)}" in drawn and f"place {place} of 4" in board.results(contest)[seat][0]
            )
        alone_first = places[0] == 1 and places.count(1) == 1
        assert f"The lecturer {'won' if alone_first else f'takes place {places[0]}'} on validation" in drawn
        assert re.findall("won|share first", drawn) == ["won" if places.count(1) == 1 else "share first"]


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
        "points, and the average entry moved by -1.0. The lecturer takes place 3 on validation, and 1 on test."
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
