import copy

import pytest
from torch.testing import assert_close

from ccl.methods import METHODS
from ccl.methods.parts.optimisers import Optimizer
from ccl.vision.augment import Augmentation
from tests.methods.bench import advance, finish, logits_when_learned_and_last, trainer_of
from tests.methods.by_hand import differences
from tests.training.test_capture import Graph, status_if_as_eager

DESCENDING = [name for name, m in METHODS.items() if m.from_scratch and "optimiser" in m.parameters_type.model_fields]
STRONG = Augmentation(crop=0, flip=True, strong=True)
RECIPE = {"optimiser": "adamw", "lr": 0.002, "weight_decay": 0.01, "schedule": "cosine", "augmentation": STRONG}


@pytest.mark.parametrize("name", DESCENDING)
def test_every_method_follows_the_recipe_and_resumes_exactly(name):
    unbroken, resumed = (trainer_of(name, **RECIPE) for _ in range(2))
    advance(unbroken, task=2, steps=2)
    resumed.load_state_dict(copy.deepcopy(unbroken.state_dict()))
    assert finish(resumed)[-1] == finish(unbroken)[-1]
    assert not differences(resumed.method.state_dict(), unbroken.method.state_dict())
    used = [part for part in unbroken.method.modules() if isinstance(part, Optimizer) and part.weights]
    assert any(part.rule == "adamw" and part.weight_decay and part.share < 1 and part.steps for part in used)


@pytest.mark.parametrize("name", ["packnet", "pathnet", "pnn", "separate"])
def test_decay_and_momentum_leave_frozen_weights_alone(name):
    assert_close(*logits_when_learned_and_last(trainer_of(name, momentum=0.9, weight_decay=0.1)))


def test_strong_augmentation_survives_capture():
    assert status_if_as_eager("ccl", Graph().record, augmentation=STRONG) == "CUDA graph"
