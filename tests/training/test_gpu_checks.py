"""Streams, the compiled step and benchmarks/gpu.py, with stand-ins for what only a GPU has."""

import itertools
from collections import Counter
from contextlib import ExitStack, nullcontext
from functools import partial

import pytest
import torch

import ccl
from benchmarks import gpu
from ccl.errors import UserError
from ccl.hosting.limits import check_sizes
from ccl.research.reproduce import CELLS
from ccl.store.run import Run
from ccl.training import compiling, loop, streams
from ccl.training.capture import Stepper
from tests.research.test_reproduce import plant
from tests.training.test_capture import Graph

CUDA = torch.device("cuda", 0)
SMALL = {"method": "er", "backbone": "mlp", "tasks": 2, "train_per_class": 8, "test_per_class": 8, "batch_size": 8}
RIG = gpu.Rig(torch.device("cpu"), SMALL | {"epochs": 2, "buffer_size": 8})


@pytest.fixture
def pools(monkeypatch):
    """Streams that come round again after 32 of one priority, as PyTorch's do."""

    class Stream(tuple):
        def wait_stream(self, other):
            pass

        def synchronize(self):
            pass

    turns = {priority: itertools.cycle(range(32)) for priority in (0, -1)}
    monkeypatch.setattr(torch.cuda, "Stream", lambda device, priority=0: Stream((priority, next(turns[priority]))))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: None)
    monkeypatch.setattr(torch.cuda, "stream", lambda stream: entered.append(stream) or nullcontext())
    monkeypatch.setattr(streams, "_free", {})
    return (entered := [])


@pytest.fixture
def graphs(monkeypatch):
    monkeypatch.setattr(loop, "Stepper", lambda method, capture: Stepper(method, capture, Graph().record))


@pytest.fixture
def backend(monkeypatch):
    """Traces as the real one does, but needs no C++ compiler. It counts the calls of each compiled graph."""
    calls = Counter()

    def counting(graph, inputs):
        return lambda *arguments: calls.update([graph]) or graph(*arguments)

    monkeypatch.setattr(compiling, "BACKEND", counting)
    yield calls
    torch.compiler.reset()


def test_no_stream_serves_two_runs_at_once(pools):
    with ExitStack() as runs:
        captures = []
        for _ in range(16):
            runs.enter_context(streams.own(CUDA))
            captures.append(streams.for_capture(CUDA))
        with streams.own(CUDA):
            assert len(pools) == 16  # the seventeenth has none
    others = {streams.for_capture(CUDA) for _ in range(100)}
    assert len({*pools, *captures, *others}) == 64


def test_a_failed_run_gives_its_streams_back(pools):
    for _ in range(20):
        with pytest.raises(ZeroDivisionError), streams.own(CUDA):
            raise ZeroDivisionError
    assert (len(pools), streams.has_own()) == (20, False)


def test_both_are_off_unless_asked_for_and_a_run_says_what_it_got(pools, tiny, backend):
    with streams.own(CUDA, tiny().own_stream):
        assert not streams.has_own()
    plain = ccl.train(tiny(test_per_class=8))
    assert not backend and not {"own_stream", "compile"} & plain.history().environment.keys()
    asked = ccl.train(tiny(test_per_class=8, own_stream=True, compile=True))
    assert [asked.history().environment[key] for key in ("own_stream", "compile")] == ["no", "yes"]
    assert 0 < backend.total() < asked.manifest.task_ends[-1]
    assert asked.metrics["flops"] == plain.metrics["flops"] and asked.accuracy == plain.accuracy
    assert asked.manifest.protocol == plain.manifest.protocol
    with pytest.raises(UserError, match="Leave compile off"):
        check_sizes(asked.config)


def test_a_failing_compiler_is_named(monkeypatch, backend):
    monkeypatch.setattr(compiling, "BACKEND", lambda graph, inputs: 1 / 0)
    with pytest.raises(UserError, match=r"could not compile.*compile=false"):
        gpu.finish(RIG.but(compile=True).trainer())


def test_the_step_check_passes_a_sound_step_and_fails_each_fault(graphs, monkeypatch):
    assert gpu.check_step(RIG)[0]
    assert not gpu.check_step(RIG.but(capture=False))[0]
    monkeypatch.setattr(loop.serialization, "load_state", lambda method, state: None)
    passed, words = gpu.check_step(RIG)
    assert not passed and words.endswith("exact resume: False")


@pytest.mark.parametrize(("factor", "passes"), [(1, True), (0, False)])
def test_the_step_check_catches_a_wrongly_compiled_network(monkeypatch, backend, factor, passes):
    def wrong(graph, inputs):
        return lambda *arguments: [factor * output for output in graph(*arguments)]

    class Captured(Stepper):  # the stand-in for a graph cannot record under the compiler
        status = property(lambda self: "CUDA graph", lambda self, status: None)

    monkeypatch.setattr(compiling, "BACKEND", wrong)
    monkeypatch.setattr(loop, "Stepper", Captured)
    assert gpu.check_step(RIG.but(compile=True, epochs=6, lr=0.1))[0] is passes


def test_the_stream_check_wants_streams_and_unchanged_weights(graphs, pools, monkeypatch):
    assert gpu.check_streams(RIG, 2) == (
        False,
        "of 2 runs, 0 had a stream, 2 were captured, and 2 ended as they do alone",
    )
    monkeypatch.setattr(streams, "own", partial(lambda own, device: own(CUDA), streams.own))
    assert gpu.check_streams(RIG, 2)[0]
    finish = gpu.finish

    def racing(training):
        finish(training)
        training.method.working.head.bias.data += 1e-6 * streams.has_own()

    monkeypatch.setattr(gpu, "finish", racing)
    assert not gpu.check_streams(RIG, 2)[0]


def test_a_timing_is_shared_among_its_runs_and_does_not_hang_on_a_fault(monkeypatch):
    monkeypatch.setattr(gpu, "WARM_UP", 2)
    monkeypatch.setattr(gpu, "TIMED", 4)
    monkeypatch.setattr(gpu, "time", type("Clock", (), {"perf_counter": iter([1.0, 9.0]).__next__}))
    assert gpu.step_seconds(RIG, runs=2) == 1
    with pytest.raises(UserError, match="lr"):
        gpu.step_seconds(RIG.but(lr=-1), runs=2)


def test_the_work_goes_on_in_pieces_and_past_a_job_that_raises(tmp_path):
    calls, findings = [], tmp_path / "findings.tsv"
    outcomes = {"sound": [(True, "a\tb\n")], "long": [None, (True, "")], "raises": [], "last": [(True, "")]}
    todo = {("part", name): lambda name=name: calls.append(name) or outcomes[name].pop(0) for name in outcomes}
    statuses = [gpu.work(todo, findings, deadline, judged=True) for deadline in (0, *[float("inf")] * 4)]
    assert statuses == [gpu.MORE_TO_DO] * 3 + [gpu.SOME_FAIL] * 2
    assert calls == ["sound", "long", "long", "raises", "last"]
    assert list(gpu.verdicts(findings).values()) == ["holds", "holds", "FAILS", "holds"]


def test_a_rehearsal_stops_a_run_and_then_leaves_its_recording_and_cells(tmp_path, monkeypatch, backend):
    plant("cifar10", (32, 32, 3))
    monkeypatch.setattr(gpu, "REPRODUCED", ("er",))
    words, out = [str(tmp_path), "--rehearse", "--only", "paper"], tmp_path / "rehearsal"
    assert gpu.main([*words, "--minutes", "0"]) == gpu.MORE_TO_DO and not (out / "recordings").exists()
    assert gpu.main(words) == 0 and gpu.verdicts(out / "findings.tsv") == {("paper", "er"): "rehearsed"}
    class_il, _ = CELLS.validate_json((out / "reproduced" / "seq-cifar10.json").read_bytes())
    recording = Run(out / "recordings" / "er-dataset=cifar10-preset=paper")
    assert class_il.accuracies == (round(recording.metrics["average_accuracy"], 2),)
    assert class_il.published.mean == 44.79 and "backbone" in class_il.published.differences
