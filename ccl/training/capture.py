"""The fast path on a GPU: a method's step, recorded once as a CUDA graph and then replayed.

At batch 32 a step costs more in kernel launches than in arithmetic. A method opts in with `Method.capturable`,
which says what it then promises. All others run eagerly.
"""

import copy
import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ccl.methods.base import Losses, Method
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.rng import Rng, Sampler
from ccl.training import streams

Recorder = Callable[[Callable[[], Losses], torch.device], Callable[[], Losses]]

WARM_UP_STEPS = 3
TOLERANCE = 0.05  # of the eager step's change to the state; bf16 kernels are not repeatable to the bit
_one_capture_at_a_time = threading.Lock()


def record_cuda_graph(step: Callable[[], Losses], device: torch.device) -> Callable[[], Losses]:
    graph, side_stream = torch.cuda.CUDAGraph(), streams.for_capture(device)
    side_stream.wait_stream(torch.cuda.current_stream(device))
    # The stream is set here too because, after a failed capture, `torch.cuda.graph` leaves the thread on it.
    with _one_capture_at_a_time, torch.cuda.stream(side_stream):
        step()  # libraries set up their workspaces for each stream, which must not happen in a capture
        side_stream.synchronize()
        gc.collect()  # nor may an earlier run's graph be freed in one
        # "thread_local" lets pages run inference on the same GPU meanwhile.
        with torch.cuda.graph(graph, stream=side_stream, capture_error_mode="thread_local"):
            losses = step()

    def replay() -> Losses:
        graph.replay()
        return losses

    return replay


class _Tape(Rng):
    """Notes the draws of one eager step, and then answers a recording with the same tensors, in order."""

    def __init__(self, dice: Rng) -> None:
        super().__init__(dice.device)
        self.rng = dice.rng
        self.draws: list[tuple[Sampler, Tensor]] = []
        self.playback: Iterator[Tensor] | None = None

    def roll(self, draw: Sampler) -> Tensor:
        if self.playback is None:
            self.draws.append((draw, super().roll(draw).clone()))
            return self.draws[-1][1]
        if (value := next(self.playback, None)) is None:
            raise RuntimeError("the step made more draws than the one before it")
        return value

    @property
    def shapes(self) -> list[torch.Size]:
        return [value.shape for _, value in self.draws]


class Stepper:
    """Calls `method.observe`, through a graph once the step has settled and the graph has proved itself."""

    def __init__(self, method: Method, capture: bool, record: Recorder | None = None) -> None:
        self.method = method
        self.record = record or (record_cuda_graph if method.setup.device.type == "cuda" else None)
        self.status = "eager"
        if not (capture and method.capturable):
            self.record = None
        self.reset()

    def reset(self) -> None:
        """Drop the graph. A step may take another path in a new phase."""
        self._replay: Callable[[Batch], Losses] | None = None
        self._shapes: list[torch.Size] | None = None
        self._settled, self._proved = 0, False

    def __call__(self, batch: Batch) -> Losses:
        if self._replay:
            return self._replay(batch) if self._proved else self._prove(batch, self._replay)
        if not self.record:
            return self.method.observe(batch)
        with self._dice(_Tape(self.method.dice)) as tape:
            losses = self.method.observe(batch)
        # Shapes change while the buffer holds less than a replay batch.
        self._settled = self._settled + 1 if tape.shapes == self._shapes else 0
        self._shapes = tape.shapes
        if self._settled >= WARM_UP_STEPS:
            with self._trial():
                self._replay = self._record(batch, tape, self.record)
        return losses

    def _prove(self, batch: Batch, replay: Callable[[Batch], Losses]) -> Losses:
        """Take this step both ways from one state, and keep the graph only if they agree.

        It is the step after the recorded one, so a host value that was baked into the graph is now stale.
        """
        method = self.method
        before, rng = _snapshot(method), copy.deepcopy(method.dice.rng)
        losses = method.observe(batch)
        with self._trial() as eager:
            method.load_state_dict(before)
            method.dice.rng = rng
            replay(batch)
            if problem := _disagreement(before, eager, method.state_dict()):
                self._fall_back(problem)
            else:
                self._proved, self.status = True, "CUDA graph"
        return losses

    @contextmanager
    def _trial(self) -> Iterator[dict[str, Any]]:
        """Undoes whatever is done to the method inside, and falls back if that fails."""
        state = _snapshot(self.method)
        try:
            yield state
        except torch.OutOfMemoryError:
            self._fall_back("the graph does not fit in memory")
        except RuntimeError as error:
            first_line = str(error).partition("\n")[0]
            self._fall_back(f"capture failed ({first_line})")
        self.method.load_state_dict(state)

    def _fall_back(self, problem: str) -> None:
        self.record, self._replay, self.status = None, None, f"eager, because {problem}"

    def _record(self, batch: Batch, tape: _Tape, record: Recorder) -> Callable[[Batch], Losses]:
        assert batch.variants is not None
        columns = {name: column.clone() for name, column in batch.examples.columns().items()}
        variants = batch.variants.clone()

        def step() -> Losses:
            tape.playback = (value for _, value in tape.draws)
            with self._dice(tape):
                return self.method.observe(replace(batch, examples=Examples(**columns), variants=variants))

        graph = record(step, self.method.setup.device)

        def replay(batch: Batch) -> Losses:
            assert batch.variants is not None
            variants.copy_(batch.variants)
            for name, column in batch.examples.columns().items():
                columns[name].copy_(column)
            for draw, value in tape.draws:
                value.copy_(torch.from_numpy(draw(self.method.dice.rng)), non_blocking=True)
            return graph()

        return replay

    @contextmanager
    def _dice(self, tape: _Tape) -> Iterator[_Tape]:
        own, self.method.dice = self.method.dice, tape
        try:
            yield tape
        finally:
            self.method.dice = own


def _snapshot(method: Method) -> dict[str, Any]:
    return copy.deepcopy(method.state_dict())


def _disagreement(before: dict[str, Any], eager: dict[str, Any], captured: dict[str, Any]) -> str | None:
    """Compares what the two steps changed, part by part: each network, buffer and optimiser."""
    errors: dict[str, Tensor] = {}
    for name, expected in eager.items():
        actual, part = captured[name], name.split(".")[0]
        if isinstance(expected, Tensor) and expected.is_floating_point():
            if "running" in name:  # these move far more than weights, and would hide them
                part += " statistics"
            squares = torch.stack([(actual - expected).square().sum(), (expected - before[name]).square().sum()])
            errors[part] = errors.get(part, 0) + squares
        elif not (torch.equal(actual, expected) if isinstance(expected, Tensor) else actual == expected):
            return f"the captured step changed '{name}' differently"
    for part, (error, change) in errors.items():
        if not error <= TOLERANCE**2 * change:
            return f"the captured step changed '{part}' differently"
    return None
