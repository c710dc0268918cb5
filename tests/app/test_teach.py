"""The Teach page's server, asked as its script asks it."""

import io
import json
import shutil
from pathlib import Path

import anyio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from starlette.requests import Request

import ccl
from app import workspace
from app.teach import routes, view
from app.teach.routes import TEACH_ROUTES
from ccl.data import uploads
from ccl.errors import UserError
from ccl.hosting.host import Host
from ccl.hosting.limits import Limits
from ccl.hosting.teach import record, tutor
from ccl.hosting.teach.record import SIDE, Learners, Take, Thing
from ccl.hosting.teach.tutor import Tutor
from ccl.hosting.visitor import Visitor
from ccl.hosting.workspace import Workspace
from ccl.teaching import doodles

ANN, BOB = "a" * 32, "b" * 32


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr(tutor, "STEPS", 3)


@pytest.fixture
def host(queue, monkeypatch):
    made = Host(Limits(), queue)
    monkeypatch.setattr(workspace, "server", lambda: made)
    return made


@pytest.fixture(params=["laptop", "hosted"])
def anyone(request, host):
    return Tutor(Workspace(host.queue) if request.param == "laptop" else Visitor.with_token(ANN, host))


@pytest.fixture
def ann(host):
    return Tutor(Visitor.with_token(ANN, host))


@pytest.fixture
def learn(queue, until):
    def press(who):
        who.learn()
        until(lambda: not queue.jobs())
        return view.state(who)

    return press


def frames(count, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, SIDE, SIDE, 3), dtype=np.uint8)


def collect(who, *names):
    for thing, name in zip(who.record().things, names, strict=False):
        who.rename(thing.id, name)
        who.collect(thing.id, frames(5, seed=thing.id))


async def request(what, query="", body=b"", token=ANN):
    async def receive():
        return {"type": "http.request", "body": body}

    (route,) = (route for route in TEACH_ROUTES if route.path.endswith(f"/{what}"))
    scope = {"type": "http", "query_string": query.encode(), "headers": [(b"ccl-visitor", token.encode())]}
    return await route.endpoint(Request(scope, receive))


def ask(*arguments, **keywords):
    return anyio.run(lambda: request(*arguments, **keywords))


def files(home):
    return {path: path.stat().st_mtime_ns for path in home.rglob("*") if path.is_file()}


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5).filter(lambda sizes: sum(sizes) >= record.LEAST_FRAMES))
def test_a_tenth_to_a_third_of_the_frames_are_tested(sizes):
    thing = Thing(id=0, takes=[Take(id="0" * 16, frames=size) for size in sizes])
    assert sum(sizes) / 10 <= thing.tested <= sum(sizes) / 3


def test_the_test_frames_are_a_separate_take_or_the_end_of_one(ann, learn):
    cup, pen = frames(23), frames(20, seed=1)
    for thing, take in ((0, cup[:20]), (0, cup[20:]), (1, pen)):
        ann.collect(thing, take)
    learn(ann)
    (first,) = ann.record().rounds
    for thing, (taken, trained) in enumerate(((cup, 20), (pen, 16))):
        assert np.array_equal(ann.frames(first, thing, "train"), taken[:trained])
        assert np.array_equal(ann.frames(first, thing, "test"), taken[trained:])
    assert not list(record.folder(ann.owner).glob("*.png"))  # the upload is their only copy


def test_a_round_may_add_one_thing_or_more_of_a_known_one(anyone, learn, awkward_names):
    collect(anyone, *awkward_names[2:])
    learn(anyone)
    collect(anyone, "Cup")
    learn(anyone)
    collect(anyone, " cUP\n", "CUP")
    state = learn(anyone)
    assert [one["names"] for one in state["rounds"]] == [awkward_names[2:], ["Cup"], ["Cup"]]
    for learner in state["learners"]:
        run = anyone.user.open(learner["run"])
        assert run.manifest.classes == [*awkward_names[2:], "Cup"] and run in anyone.user.runs()
        assert run.manifest.data.task_sizes == (8, 4, 8) and None not in learner["accuracy"][-1]


@pytest.mark.parametrize(
    ("names", "empty", "reason"),
    [((), None, "two things"), (("cup", "Cup"), None, "different names"), (("cup",), "pen", "“pen” needs at least 5")],
)
def test_a_round_that_cannot_be_learned_loses_nothing(ann, names, empty, reason):
    collect(ann, *names)
    if empty:
        ann.rename(1, empty)
    before = ann.record()
    with pytest.raises(UserError, match=reason):
        ann.learn()
    assert (ann.record(), uploads.stored(ann.owner)) == (before, [])


def test_an_unnamed_thing_never_joins_a_named_one(ann, learn):
    collect(ann, "", "thing 1")
    assert learn(ann)["rounds"][0]["names"] == ["Thing 2", "thing 1"]


def test_learn_pressed_twice_learns_one_round_and_a_stopped_one_goes_on(anyone, learn, queue, until):
    anyone.load_example()
    learn(anyone)
    queue.workers = 1
    queue.submit("busy", lambda control: control.sleep(60))  # so that the round waits
    anyone.learn()
    anyone.learn()
    assert (len(anyone.record().rounds), len(anyone.user.runs())) == (2, 4)
    assert view.state(anyone)["training"] == {"done": 0, "place": 1}
    anyone.stop()
    queue.stop("busy")
    until(lambda: not queue.jobs())
    assert view.state(anyone)["learned"] == 1
    state = learn(anyone)
    assert (state["learned"], len(anyone.user.runs())) == (2, 4)
    assert [thing["name"] for thing in state["things"]] == list(doodles.STROKES)[4:]


def test_other_learners_go_through_the_same_rounds(ann, learn):
    for names in (("a", "b"), ("c",)):
        collect(ann, *names)
        learn(ann)
    ann.choose(Learners(methods=("ncm", "er"), buffer_size=5, backbone="mlp"))
    assert [learn(ann)["learned"] for _ in range(2)] == [1, 2]
    ncm, er = view.state(ann)["learners"]
    assert (ncm["classes"], ncm["kept"], er["kept"]["count"]) == (["a", "b", "c"], None, 5)
    for wrong in ({"methods": ("er", "er")}, {"methods": ("er", "packnet")}, {"backbone": "dinov2-small"}):
        with pytest.raises(UserError, match="Choose"):
            ann.choose(Learners(**wrong))


def test_undo_gives_the_frames_back_and_starting_over_deletes_all_or_keeps_the_runs(anyone, learn, home):
    collect(anyone, "a", "b")
    learn(anyone)
    collect(anyone, "c")
    learn(anyone)
    anyone.undo()
    (thing,) = anyone.record().things
    assert (thing.name, thing.frames, len(anyone.user.runs())) == ("c", 5, 2)
    anyone.start_over(keep_runs=True)
    kept = anyone.user.runs(), uploads.stored(anyone.owner)
    assert list(map(len, kept)) == [2, 1]
    collect(anyone, "a", "b")
    learn(anyone)
    collect(anyone, "c")
    anyone.start_over(keep_runs=False)
    assert (anyone.user.runs(), uploads.stored(anyone.owner)) == kept
    assert not list(home.rglob("*.png"))


def test_deleted_runs_are_learned_again_and_deleted_pictures_are_blank(ann, learn):
    collect(ann, "a", "b")
    first = learn(ann)
    ann.user.delete(ann.user.open(first["learners"][0]["run"]))
    assert (view.state(ann)["learned"], learn(ann)["learned"]) == (0, 1)
    ann.user.remove_upload(first["rounds"][0]["dataset"])
    collect(ann, "c")
    assert learn(ann)["learners"][1]["accuracy"][-1][0] is None


def test_deleting_a_frame_twice_deletes_one(ann):
    ann.collect(0, taken := frames(3))
    take = ann.record().things[0].takes[0].id
    for _ in range(2):
        ann.remove_frame(take, 1)
    (strip,) = record.folder(ann.owner).glob("*.png")
    assert np.array_equal(record.frames_of(strip.read_bytes()), taken[[0, 2]])


def test_frames_count_towards_a_visitors_disk_and_go_with_the_visitor(ann, host, home):
    host.limits = ann.user.limits = Limits(visitor_disk_mb=0.4, keep_hours=1e-9)
    collect(ann, "a", "b")  # 0.28 MB
    with pytest.raises(UserError, match="limit on disk"):
        ann.collect(0, frames(5))
    with pytest.raises(UserError, match="limit on disk"):
        ann.learn()
    ann.remove_frame(ann.record().things[0].takes[0].id, 0)
    assert [thing.frames for thing in ann.record().things] == [4, 5]
    host.clear_old_data()
    assert not record.folder(ann.owner).exists()


def test_a_later_round_is_held_to_the_hosts_limit_on_cost(ann, learn):
    collect(ann, "a", "b")
    learn(ann)
    collect(ann, "c")
    before, ann.user.limits = ann.record(), Limits(run_seconds=1e-4)
    with pytest.raises(UserError, match="limit on a job's cost"):
        ann.learn()
    assert (ann.record(), len(uploads.stored(ann.owner)), len(ann.user.runs())) == (before, 1, 2)


def test_a_live_answer_is_the_runs_own_and_stores_nothing(ann, learn, home):
    collect(ann, "a", "b")
    runs = [ann.user.open(learner["run"]) for learner in learn(ann)["learners"]]
    before, frame = files(home), frames(1, seed=9)
    answer = json.loads(ask("answer", "learned=1", record.as_strip(frame)).body)
    assert files(home) == before
    for run, shares in zip(runs, answer["probabilities"], strict=True):
        assert max(shares) == pytest.approx(run.predict([frame[0]]).probability[0], abs=1e-3)


def test_a_visitor_reaches_only_their_own_pictures_and_learners(ann, learn):
    collect(ann, "a", "b")
    dataset = learn(ann)["rounds"][0]["dataset"]
    collect(ann, "c")
    for what, query in (
        ("tested", f"dataset={dataset}&thing=0"),
        ("take", f"take={ann.record().things[0].takes[0].id}"),
    ):
        assert [ask(what, query, token=token).status_code for token in (ANN, BOB, "")] == [200, 409, 400]
    assert json.loads(ask("answer", "learned=1", record.as_strip(frames(1)), BOB).body)["probabilities"] == []


def test_bad_requests_are_refused_and_change_nothing(ann):
    Image.new("RGB", (SIDE, SIDE + 1)).save(odd := io.BytesIO(), "png")
    good, too_many = record.as_strip(frames(1)), record.as_strip(np.zeros((201, SIDE, SIDE, 3), np.uint8))
    for status, *request in [
        *((409, "collect", "thing=0", body) for body in (b"", b"text", good[:999], odd.getvalue(), too_many)),
        (409, "collect", "thing=7", good),
        (400, "collect", "thing=x", good),
        (413, "answer", "learned=0", bytes(10**5)),
        (409, "rename", f"thing=0&name={'x' * 41}"),
        (400, "take", "take=../teach"),
        (400, "choose", "first=er&second=ccl&backbone=cnn&buffer_size=0"),
    ]:
        assert (answer := ask(*request)).status_code == status and json.loads(answer.body)["refusal"]
    assert ann.record() == record.Record()


def test_a_damaged_record_is_named_and_can_be_started_over(ann):
    collect(ann, "a")
    (record.folder(ann.owner) / "teach.json").write_text("{")
    assert b"Start over" in ask("state").body
    assert ask("start_over", "keep_runs=true").status_code == 200


def test_a_record_of_version_1_opens_and_is_learned(queue, learn, home):
    shutil.copytree(Path(__file__).parents[1] / "samples" / "teach-v1", home)
    user = Tutor(Workspace(queue))
    assert [learn(user)["learned"] for _ in range(2)] == [1, 2]
    assert view.state(user)["learners"][0]["classes"] == ["circle", "cross", "star"]


def test_deleting_everything_deletes_a_backbones_features_of_the_frames_and_no_others(
    anyone, learn, home, monkeypatch, awkward_data
):
    frozen = {"backbone": "timm:test_resnet", "weights": "random", "image_size": 32, "tasks": 1, "epochs": 1}
    ccl.train(ccl.RunConfig(dataset=str(awkward_data), method="ncm", **frozen))
    others = set(home.rglob("*.sqlite"))
    monkeypatch.setattr(Visitor, "check_backbone", lambda *names: None)
    monkeypatch.setattr(tutor, "first_round", lambda _, m, data, n: ccl.RunConfig(dataset=data, method=m, **frozen))
    collect(anyone, "a", "b")
    assert learn(anyone)["learned"] == 1 and set(home.rglob("*.sqlite")) > others
    before = {path: path.read_bytes() for path in others}
    anyone.start_over(keep_runs=False)
    assert {path: path.read_bytes() for path in home.rglob("*.sqlite")} == before


def test_answers_from_a_pretrained_backbone_hold_up_no_small_network(ann):
    ann.add_thing()
    record.save(ann.owner, record.Record(learners=Learners(backbone="resnet18-imagenet")))
    frame, answered = record.as_strip(frames(1)), []

    async def answer(token):
        answered.append((token, (await request("answer", "learned=0", frame, token)).status_code))

    async def both():
        async with anyio.create_task_group() as group, routes._answering_slowly:  # as if another's answer were slow
            group.start_soon(answer, ANN)
            await anyio.wait_all_tasks_blocked()
            await answer(BOB)
            assert routes._answering_slowly.statistics().tasks_waiting == 1

    anyio.run(both)
    assert answered == [(BOB, 200), (ANN, 200)]


def test_a_later_round_that_cannot_be_resumed_is_trained_again(anyone, learn, until, queue):
    collect(anyone, "a", "b")
    parent = anyone.user.open(learn(anyone)["learners"][0]["run"])
    collect(anyone, "c")
    child = anyone.user.open(learn(anyone)["learners"][0]["run"])
    again = anyone.user.train_again(child)
    until(lambda: not queue.jobs())
    assert again != child and (again.config, again.accuracy) == (child.config, child.accuracy)
    anyone.user.delete(parent)
    with pytest.raises(UserError, match=f"went on from {parent.id}, which is no longer here"):
        anyone.user.train_again(child)
