import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ccl.methods import METHODS
from ccl.methods.sgd import SGD
from ccl.training import devices
from ccl.training.capture import Stepper
from ccl.vision.augment import Augmentation
from tests.methods.bench import trainer_of
from tests.methods.by_hand import differences, vector

CAPTURABLE = [name for name, method in METHODS.items() if method.capturable and method.from_scratch]
aten = torch.ops.aten
HOST_TRAFFIC = (aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten.lift_fresh)
# Twelve steps a task, of which the first few fill a replay batch.
SETTINGS = {"backbone": "cnn", "augmentation": Augmentation(crop=1, flip=True), "epochs": 4, "buffer_size": 10}


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class Graph(TorchDispatchMode):
    """Stands in for a CUDA graph: it knows kernels and the memory that they use, and nothing of Python."""

    def __init__(self):
        super().__init__()
        self.kernels, self.memory, self.replays = [], {}, 0

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        if kernel.overloadpacket in HOST_TRAFFIC:
            raise RuntimeError(f"{kernel} is not permitted while capturing\nand more details")
        for storage in (tensor.untyped_storage() for tensor in tensors_in(args, kwargs)):
            if storage.data_ptr() not in self.memory:
                self.memory[storage.data_ptr()] = storage, storage.clone()
        result = kernel(*args, **kwargs or {})
        if not kernel.is_view and torch.Tag.inplace_view not in kernel.tags:
            self.kernels.append((kernel, *tree_map_only(torch.Tensor, torch.detach, (args, kwargs or {}, result))))
        return result

    def record(self, step, device):
        self.kernels, self.memory = [], {}
        try:
            with self:
                losses = step()
        finally:
            for storage, before in self.memory.values():  # recording runs nothing
                storage.copy_(before)
        return lambda: self.replay() or losses

    def replay(self):
        self.replays += 1
        for kernel, args, kwargs, recorded in self.kernels:
            for place, value in zip(tensors_in(recorded), tensors_in(kernel(*args, **kwargs)), strict=True):
                if place.data_ptr() != value.data_ptr():
                    place.copy_(value)


def run(method, record=None, capture=True, **settings):
    """The trainer after its run, and the losses that it reported."""
    trainer = trainer_of(method, **SETTINGS | settings)
    trainer.stepper = Stepper(trainer.method, capture, record)
    return trainer, [event["losses"] for event in trainer.run() if event and event["event"] == "loss"]


def status_if_as_eager(method, record, **settings):
    (eager, expected), (captured, losses) = run(method, **settings), run(method, record, **settings)
    assert not differences(captured.method.state_dict(), eager.method.state_dict())
    assert losses == expected
    return captured.stepper.status


@pytest.mark.parametrize("name", CAPTURABLE)
def test_a_replayed_step_is_the_eager_step_to_the_bit(name):
    graph = Graph()
    assert status_if_as_eager(name, graph.record) == "CUDA graph"
    assert graph.replays >= 18


@pytest.mark.parametrize(
    "recipe", [{"optimiser": "adamw", "schedule": "cosine"}, {"momentum": 0.9, "schedule": "steps"}]
)
def test_a_recipe_and_a_short_last_batch_survive_capture(recipe):
    settings = recipe | {"weight_decay": 0.01, "batch_size": 5, "epochs": 10}  # batches of 5, 4 and 3
    assert status_if_as_eager("er", Graph().record, **settings) == "CUDA graph"


def test_a_subclass_is_not_captured_so_its_late_branch_fires():
    class Late(SGD):
        def observe(self, batch):
            return super().observe(batch) if self.clock.task_steps < 8 else {"resting": torch.zeros(())}

    graph = Graph()
    trainer, losses = run(Late, graph.record)
    assert (trainer.stepper.status, graph.kernels, losses[9]) == ("eager", [], {"resting": 0})


def test_recording_waits_until_the_buffer_fills_a_replay_batch():
    assert status_if_as_eager("er", Graph().record, buffer_size=24, replay_batch_size=24) == "CUDA graph"


class ReadsOnTheHost(SGD):
    capturable = True

    def observe(self, batch):
        return super().observe(batch) if batch.labels.min().item() >= 0 else {}


class ReadsTheClock(SGD):
    capturable = True

    def observe(self, batch):
        return self.descend({"loss": self.clock.task_steps % 2 * self.cross_entropy(self.working(batch.inputs), batch)})


class CountsInPython(SGD):
    capturable = True
    steps = 0

    def observe(self, batch):
        self.steps += 1
        return super().observe(batch)

    def get_extra_state(self):
        return self.steps

    def set_extra_state(self, state):
        self.steps = state


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (ReadsOnTheHost, "capture failed (aten._local_scalar_dense.default is not permitted while capturing)"),
        (ReadsTheClock, "the captured step changed 'working' differently"),
        (CountsInPython, "the captured step changed '_extra_state' differently"),
    ],
)
def test_a_method_that_breaks_the_promise_runs_eagerly_and_says_why(method, reason):
    assert status_if_as_eager(method, Graph().record) == f"eager, because {reason}"


def test_a_graph_that_does_not_fit_is_given_up():
    def record(step, device):
        step()
        raise torch.OutOfMemoryError

    assert status_if_as_eager("ccl", record) == "eager, because the graph does not fit in memory"


def test_capture_can_be_turned_off():
    graph = Graph()
    trainer, _ = run("er", graph.record, capture=False)
    assert (trainer.stepper.status, graph.kernels) == ("eager", [])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", CAPTURABLE)
def test_a_real_cuda_graph_agrees_with_eager(name):
    device = torch.device("cuda", 0)
    with devices.using(device, threads=1):
        (eager, _), (captured, _) = (run(name, capture=capture, device=device) for capture in (False, True))
    assert captured.stepper.status == "CUDA graph"
    assert_close(vector(captured.method.parameters()), vector(eager.method.parameters()), atol=1e-3, rtol=1e-2)
