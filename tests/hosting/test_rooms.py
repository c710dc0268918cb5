import json
import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ccl
from ccl.hosting import contests, rooms
from ccl.hosting.host import Host
from ccl.hosting.limits import Limits
from ccl.hosting.rooms import Room, tables
from ccl.hosting.rooms.record import LECTURER, Choice
from ccl.hosting.visitor import Visitor
from ccl.hosting.workspace import Workspace
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue


@pytest.fixture
def leader(queue):
    return Workspace(queue)


@pytest.fixture
def room(leader):
    room = leader.open_room()
    room.ask("q", "How much?", ["=little", "much"])
    return room


@pytest.fixture
def trained(monkeypatch):
    """In place of training: more images score better on validation, and worse on test."""
    choices = []

    def attempt(leader, choice, progress):
        choices.append(choice)
        if choice.lr_factor == 3:
            raise ccl.UserError("It diverged.")
        return contests.Scores(choice.buffer_size, 100 - choice.buffer_size, "")

    monkeypatch.setattr(contests, "attempt", attempt)
    return choices


def choice(**changes):
    return Choice(**{"method": "er", "buffer_size": 20, "compute": 1, "lr_factor": 1.0, **changes})


def settled(room):
    return lambda: not any(entry.waiting for entry in contests.current(room).entries)


def test_guesses_that_arrive_together_all_count_once_and_are_on_disk(room):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: room.guess(room.take_seat(f"phone {n % 20}"), "q", n % 2), range(40)))
    assert Room(room.path).record.questions["q"].counts() == [10, 10]
    assert "phone" not in room.path.read_text()


def test_a_guess_is_final_and_must_come_in_time(room):
    room.guess(1, "q", 0)
    for seat, name, option, reason in ((1, "q", 1, "one guess"), (2, "q", 2, "answers"), (2, "x", 0, "answers")):
        with pytest.raises(ccl.UserError, match=reason):
            room.guess(seat, name, option)
    room.close_question("q")
    with pytest.raises(ccl.UserError, match="closed"):
        room.guess(2, "q", 0)
    room.ask("q", "How much?", ["=little", "much"], ["=little"])
    room.reveal_question("q")
    room.ask("q", "How much?", ["=little", "much"], ["much"])
    assert tables.guesses(room.record).csv().splitlines()[1:] == ['"How much?",1,"\'=little","\'=little",1']


def test_every_side_of_a_tie_is_right_and_a_poll_marks_nobody(room):
    room.ask("tie", "Which?", ["a", "b", "c"], ["a", "b"])
    poll = room.ask_typed(" Tea? ", ["Yes", "No"])
    assert room.ask_typed("Tea?", ["Yes", "No"]) == poll
    for seat, name, option in ((1, "tie", 0), (2, "tie", 1), (3, "tie", 2), (1, poll, 1)):
        room.guess(seat, name, option)
    assert tables.guesses(Room(room.path).record).rows == [
        ["Which?", 1, "a", "a and b", 1],
        ["Which?", 2, "b", "a and b", 1],
        ["Which?", 3, "c", "a and b", 0],
        ["Tea?", 1, "No", None, None],
    ]


@pytest.mark.parametrize(
    ("text", "options", "right", "reason"),
    [
        (" ", ["a", "b"], [], "Type a question"),
        ("?" * 301, ["a", "b"], [], "300 characters"),
        ("?", ["a, b"], [], "line of its own"),
        ("?", list("abcdefghi"), [], "2 to 8"),
        ("?", ["a", "b" * 101], [], "100 characters"),
        ("?", ["a", "b", "a"], [], "'a' is there twice"),
        ("?", ["a", "b"], ["c"], "not one of the choices"),
    ],
)
def test_a_typed_question_that_cannot_be_asked_is_refused(room, text, options, right, reason):
    with pytest.raises(ccl.UserError, match=reason):
        room.ask_typed(text, options, right)
    assert list(room.record.questions) == ["q"]


def test_a_try_that_failed_is_trained_again_for_the_next_player(leader, room, trained, until):
    contests.begin(room, 50, 2)
    for seat in (1, 2):
        contests.enter(leader, room, seat, choice(lr_factor=3.0))
        until(lambda: contests.advance(leader, room) or settled(room)())
    assert len(trained) == 2


def test_a_guess_that_cannot_be_saved_does_not_count(room, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        room.guess(1, "q", 0)
    assert room.record == Room(room.path).record and not room.record.questions["q"].guesses


@pytest.mark.parametrize(("text", "reason"), [('{"format": 1, "own', "damaged"), (json.dumps({"format": 3}), "newer")])
def test_a_room_that_cannot_be_read_is_named_and_harms_no_other(room, text, reason):
    (rooms.folder() / "222222.json").write_text(text)
    assert rooms.led_by("local") is room
    assert [("222222" in problem, reason in problem) for problem in rooms.unreadable()] == [(True, True)]


def test_a_hosted_room_is_led_by_its_visitor_alone_and_goes_with_them(queue, home):
    host = Host(Limits(), queue)
    ann, bob = (Visitor.with_token(token, host) for token in ("ann", "bob"))
    room = ann.open_room()
    assert (ann.room(), bob.room(), Workspace(queue).room()) == (room, None, None)
    os.utime(home / "visitors" / ann.owner, (0, 0))
    host.clear_old_data()
    assert rooms.find(room.code) is None


@pytest.mark.parametrize(
    "beyond", [{"buffer_size": 51}, {"buffer_size": -1}, {"compute": 3}, {"method": "joint"}, {"lr_factor": 2.0}]
)
def test_an_entry_must_be_within_the_budget(leader, room, beyond):
    contests.begin(room, 50, 2)
    with pytest.raises(ccl.UserError, match=r"You may|not on offer"):
        contests.enter(leader, room, 1, choice(**beyond))
    assert not contests.current(room).entries


def test_the_best_of_three_tries_is_ranked_on_validation_and_equal_tries_train_once(leader, room, trained, until):
    contests.begin(room, 50, 2)
    tries = [(1, choice(buffer_size=40)), (1, choice(lr_factor=3.0)), (1, choice()), (2, choice())]
    for seat, entry in [*tries, (LECTURER, choice(buffer_size=30))]:
        contests.enter(leader, room, seat, entry)
        until(settled(room))
    with pytest.raises(ccl.UserError, match="3 tries"):
        contests.enter(leader, room, 1, choice())
    ranked = contests.ranking(contests.current(room))
    assert [(entry.seat, entry.validation) for entry in ranked] == [(1, 40), (LECTURER, 30), (2, 20)]
    assert len(trained) == 4

    def test_scores():
        table = tables.entries(room.record)
        return [row[table.headers.index("test")] for row in table.rows]

    assert test_scores() == [None] * 5
    contests.reveal(room)
    assert test_scores() == [60, None, 80, 80, 70]


def test_entries_that_a_restart_left_waiting_are_trained_before_the_reveal(leader, room, trained, until, monkeypatch):
    contests.begin(room, 50, 2)
    with monkeypatch.context() as before_the_restart:
        before_the_restart.setattr(contests, "advance", lambda leader, room: None)
        for seat in range(1, 6):
            contests.enter(leader, room, seat, choice(buffer_size=10 * seat))
    contests.reveal(room)
    again = Room(room.path)
    assert contests.current(again).stage == "closed"
    contests.advance(leader, again)
    until(settled(again))
    assert (contests.current(again).stage, len(trained)) == ("revealed", 5)


def test_an_entry_scores_as_an_ordinary_run_does_and_leaves_none(monkeypatch):
    with monkeypatch.context() as server, JobQueue(Processes()) as queue:
        server.setattr("ccl.jobs.runner.Trainer", lambda *_, **__: pytest.fail("it trained in the server"))
        scores = contests.attempt(Visitor("ann", Host(Limits(), queue)), choice(), lambda done, total: None)
    assert not ccl.list_runs()
    assert ccl.train(contests.config_of(choice())).metrics["average_accuracy"] == pytest.approx(scores.validation)
    assert 0 < abs(scores.test - scores.validation) < 5


def test_entries_are_held_to_the_limits_of_whoever_leads(queue, trained, until):
    ann = Visitor("ann", Host(Limits(run_seconds=0.01), queue))
    contests.begin(room := ann.open_room(), 50, 2)
    with pytest.raises(ccl.UserError, match="limit on a job's cost"):
        contests.enter(ann, room, 1, choice())

    ann = Visitor("ann", Host(Limits(visitor_jobs=1), queue))
    other_job = queue.submit("other", lambda control: control.sleep(60), ann.owner)
    contests.enter(ann, room, 1, choice())
    assert (queue.jobs(), trained) == ([other_job], [])
    ann.stop("other")
    until(lambda: contests.advance(ann, room) or settled(room)())
    assert len(trained) == 1


def test_a_stored_contest_goes_on_with_the_settings_that_it_began_with():
    room = Room(Path(__file__).parents[1] / "samples" / "rooms-v1" / "PQ8UTM.json")
    for entry in contests.current(room).entries:
        words = shlex.split(entry.command)[2:]
        pairs = (
            b.split("=") if a == "--set" else (a[2:].replace("-", "_"), b)
            for a, b in zip(words[::2], words[1::2], strict=True)
        )
        assert contests.config_of(entry.choice).flat() == ccl.RunConfig(**dict(pairs)).flat()
