"""What holds for every method."""

import io
import math
from statistics import fmean

import pytest
import torch

from ccl import methods
from ccl.methods.params import declared
from ccl.methods.parts.batch import Batch
from ccl.research.method_check import LEARNED, LEARNING_EPOCHS, MethodCheck
from ccl.training.evaluation import evaluating
from ccl.training.loop import Trainer
from ccl.vision.augment import Augmentation
from tests.methods.bench import QUICK, advance, batch_of, finish, learner, trainer_of
from tests.methods.by_hand import differences, vector

METHODS = {name: method for name, method in methods.METHODS.items() if method.from_scratch}
CROPS = Augmentation(crop=1, flip=True)
WITH_BUFFER = [name for name, method in METHODS.items() if method.buffer_use]
every_method = pytest.mark.parametrize("name", METHODS)


def answers(trainer):
    """The logits of all the method's networks after training."""
    finish(trainer)
    method = trainer.method
    task = 1 if trainer.scenario.task_known else None
    with evaluating(method):
        return vector(method.predict(batch_of(method, 1), network, task) for network in method.networks)


def quick(name):
    return {
        key: QUICK[key]
        for key in ("fisher_samples", "importance_samples", "probe_epochs", "columns")
        if key in declared(METHODS[name].parameters_type)
    }


def batches_seen(trainer):
    seen, observe = [], trainer.method.observe
    trainer.method.observe = lambda batch: seen.append(batch) or observe(batch)
    finish(trainer)
    return seen


@every_method
def test_a_saved_state_resumes_to_the_same_bits(name):
    def fresh():
        batch_size = 3 if METHODS[name].family == "statistics" else 6  # they take one pass, whatever the epochs
        return trainer_of(name, backbone="cnn", augmentation=CROPS, epochs=2, batch_size=batch_size)

    unbroken, saved = fresh(), []
    for event in unbroken.run():
        if event is None and unbroken.clock.total_steps in (1, 4, 7, 11):  # mid-epoch, and at a boundary
            saved.append(io.BytesIO())
            torch.save(unbroken.state_dict(), saved[-1])
    assert len(saved) == 4
    for file in saved:
        resumed = fresh()
        resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        finish(resumed)
        assert not differences(resumed.method.state_dict(), unbroken.method.state_dict())


@every_method
def test_watching_and_the_global_seed_change_nothing(name):
    trainers = []
    for watched in (False, True):
        torch.manual_seed(watched)
        trainers.append(trainer_of(name, backbone="cnn", batch_size=6))
        trainers[-1].watched = watched
        finish(trainers[-1])
    assert not differences(*(trainer.method.state_dict() for trainer in trainers))


@every_method
def test_every_number_changes_the_result(name):
    params = METHODS[name].parameters_type
    fitting = {"plastic_horizon": 0.5, "warm_up": 0.5, "trial_steps": 1}  # their defaults suit longer tasks
    common = {"epochs": 3, "batch_size": 6} | {key: fitting[key] for key in fitting.keys() & declared(params)}
    usual, idle = trainer_of(name, **common), []
    expected, values = answers(usual), usual.method.params.model_dump()
    for key, declaration in declared(params).items():
        if key == "momentum" and values["optimiser"] != "sgd":
            continue
        if key.endswith("_threshold"):  # it changes nothing until it is crossed
            continue
        if declaration.type == "integer":
            change = {key: values[key] // 2 or 2}
        elif declaration.type == "number":
            change = {key: values[key] / 2 if values[key] else 0.5}
            change |= {first: None for first, second in params.ALTERNATIVES if second == key}
        elif declaration.recipe and declaration.choices:
            change = {key: next(choice for choice in declaration.choices if choice != values[key])}
        else:
            continue
        if torch.equal(answers(trainer_of(name, **common | change)), expected):
            idle.append(key)
    assert idle == []


@pytest.mark.parametrize("name", WITH_BUFFER)
def test_any_buffer_size_trains_on_every_batch_and_gives_its_own_result(name):
    results = []
    for size in (0, 3, 1000):  # none, less than a batch, more than the dataset
        trainer = trainer_of(name, buffer_size=size)
        results.append(answers(trainer))
        stored = [min(size, earlier) * (trainer.method.buffer_use == "merged") for earlier in (0, 12, 24)]
        assert trainer.clock.total_steps == sum(math.ceil((12 + extra) / 4) for extra in stored)
        assert len(trainer.method.buffer) == min(size, 36)
    assert not any(result.isnan().any() for result in results)
    assert len({result.numpy().tobytes() for result in results}) == 3


@pytest.mark.parametrize(("name", "scenario"), [(n, s) for n, method in METHODS.items() for s in method.scenarios])
def test_every_declared_scenario_learns_something(name, scenario):
    def trainer(epochs):
        experiment = MethodCheck(METHODS[name], **quick(name)).experiment(scenario=scenario, epochs=epochs)
        return Trainer(experiment.method(), experiment.scenario, watched=False)

    learning = trainer(LEARNING_EPOCHS)
    assert fmean(next(learning.results())["networks"][learning.method.predictor]["accuracy"]) >= LEARNED
    finish(trainer(1))  # the later tasks must run too


@pytest.mark.parametrize("name", [name for name in METHODS if name != "joint"])
def test_one_seed_gives_every_method_the_same_batches(name):
    stream, expected = (batches_seen(trainer_of(n, augmentation=CROPS)) for n in (name, "sgd"))
    # A merged buffer joins the stream in task 2, and a further phase adds epochs.
    shared = 3 if METHODS[name].buffer_use == "merged" or len(stream) > 9 else 9
    assert torch.equal(*(vector(batch.inputs for batch in batches[:shared]) for batches in (stream, expected)))


@pytest.mark.parametrize(
    "name", [name for name in METHODS if name not in ("separate", "pathnet", "generative-classifier", "ranpac")]
)
def test_one_seed_gives_every_method_with_the_backbone_the_same_first_weights(name):
    working = learner(name, backbone="cnn").working
    first = vector((working[0] if name == "pnn" else working).parameters())
    assert torch.equal(first, vector(learner("sgd", backbone="cnn").working.parameters()))
    assert not torch.equal(first, vector(learner("sgd", backbone="cnn", seed=1).working.parameters()))


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.capturable])
def test_a_step_reads_no_tensor_on_the_host(name, backbone):
    """A tensor on the meta device has no values to read, and cannot be mixed with the host's."""
    settings = {"backbone": backbone, "augmentation": CROPS}
    method = learner(name, device=torch.device("meta"), **settings)
    for task in (0, 2):
        real = advance(trainer_of(name, **settings), task=2 if method.pools_tasks else task)
        method.clock.task = task
        if method.buffer_use:
            method.buffer.offered = real.buffer.offered
        variants = torch.zeros(5, dtype=torch.int64, device="meta")
        losses = method.observe(Batch(batch_of(method, task).examples, variants, CROPS))
        assert {term: (loss.is_meta, loss.shape, loss.requires_grad) for term, loss in losses.items()} == dict.fromkeys(
            real.observe(batch_of(real, task)), (True, (), False)
        )
