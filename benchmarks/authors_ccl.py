"""CCL beside its authors' code, which departs from their paper.

python benchmarks/authors_ccl.py cifar10.npz --step DUCA     one step of both, given a copy of NeurAI-Lab/DUCA
python benchmarks/authors_ccl.py cifar10.npz                 what each difference is worth at lecture scale
"""

import argparse
import copy
import importlib
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import Mock, patch

import torch
from plus import FRESH_SEED, Arm, Bench, report
from torch import Tensor, nn
from torch.nn import functional as F

import ccl
from ccl.methods.ccl import CCL, CCLParams
from ccl.methods.parts.optimisers import flat
from ccl.paths import home
from ccl.settings.experiment import Experiment
from ccl.training.loop import Trainer

# Their code has no default for α and β. These are DER++'s on Seq-CIFAR10.
DIFFERENCES: dict[str, dict[str, Any]] = {
    "Stored logits and a second replay batch": {"alpha": 0.1, "beta": 0.5},
    "KL in place of MSE": {"distance": "kl"},
    "One mean cross-entropy": {"one_mean": True},
    "Separate crops": {"one_crop": False},
    "Replayed images pass alone too": {"one_pass": False},
}
ALL = {key: value for difference in DIFFERENCES.values() for key, value in difference.items()}
# All different, so that a swapped weight shows. They are in the order of the authors' `loss_wt`.
WEIGHTS = {"shape_to_working": 0.2, "working_to_shape": 0.3, "semantic_to_working": 0.5, "semantic_to_shape": 0.7}
THEIR_NAMES = {"working": "net", "shape": "net2", "semantic": "ema_net1"}
LR, DECAY = 0.03, 0.9


def their_learner(folder: Path, ours: CCL) -> Any:
    """Their class, unchanged, with our weights. Their `datasets` and `models` packages import files that they lack."""
    sys.path.insert(0, str(folder))
    models = ModuleType("models")
    vars(models).update(__path__=[str(folder / "models")], get_all_models=list)
    sys.modules.update(models=models, datasets=Mock())
    arguments = Mock(lr=LR, ema_alpha=DECAY, ema_update_freq=1, dir_aux=True, aug_norm=False, img_size=32)
    arguments.loss_type, arguments.loss_wt = ["kl"], list(WEIGHTS.values())
    arguments.alpha_mm, arguments.beta_mm = [ALL["alpha"]] * 2, [ALL["beta"]] * 2
    with patch("torch.cuda.is_available", return_value=False):
        duca = importlib.import_module("models.duca").DUCA(
            copy.deepcopy(ours.working), F.cross_entropy, arguments, None
        )
    for name, theirs in THEIR_NAMES.items():
        getattr(duca, theirs).load_state_dict(ours.get_submodule(name).state_dict())
    duca.global_step = ours.clock.total_steps
    return duca


def weights_of(network: nn.Module) -> Tensor:
    return flat(network.parameters()).detach()


def results_of(method: CCL, name: str) -> list[Any]:
    """A list that gathers what this function of the method returns from now on."""
    results, function = list[Any](), getattr(method, name)

    def recording(*arguments: Any) -> Any:
        results.append(function(*arguments))
        return results[-1]

    setattr(method, name, recording)
    return results


def compare_step(data: str, folder: Path) -> None:
    """Takes a step within the second task. Their buffer and crops draw at random, so they are handed our images."""
    small = {"dataset": data, "train_per_class": 160, "test_per_class": 1, "epochs": 2, "device": "cpu"}
    experiment = Experiment(ccl.RunConfig(method="ccl", lr=LR, rate=1, decay=DECAY, **small | WEIGHTS | ALL))
    trainer = Trainer(before := experiment.method(), experiment.scenario, watched=False)
    assert isinstance(before, CCL)
    next(event for event in trainer.run() if event is None and (before.clock.task, before.clock.task_steps) == (1, 10))
    batch = before.augmented(trainer.loader.training(1)[::10])

    ours = copy.deepcopy(before)
    seen, replays = results_of(ours, "views"), results_of(ours, "recall")
    ours.observe(batch)

    theirs, new = their_learner(folder, before), len(batch)
    both, second = seen
    old = [{name: view[new:] for name, view in both.items()}, second]
    drawn = [(v["working"], r.labels, *r.examples.logits.unbind(2)) for v, r in zip(old, replays, strict=True)]
    theirs.buffer = SimpleNamespace(
        is_empty=lambda: False,
        get_data=Mock(side_effect=drawn),
        get_data_aux=Mock(side_effect=[views["shape"] for views in old]),
        add_data=Mock(),
    )
    theirs.aux.get_data = lambda _: both["shape"][:new]
    theirs.observe(both["working"][:new], batch.labels, None)

    print("| Our step | " + " | ".join(THEIR_NAMES) + " |\n" + "|---" * 4 + "|")
    steps = {"With all differences": ours}
    for title, difference in DIFFERENCES.items():
        steps[f"Without: {title}"] = without = copy.deepcopy(before)
        without.params = before.params.model_copy(
            update={key: CCLParams.model_fields[key].default for key in difference}
        )
        without.observe(batch)
    for title, method in steps.items():
        gaps = []
        for name, their_name in THEIR_NAMES.items():
            start, target = weights_of(before.get_submodule(name)), weights_of(getattr(theirs, their_name))
            gaps.append((weights_of(method.get_submodule(name)) - target).norm() / (target - start).norm())
        print(f"| {title} | " + " | ".join(f"{gap:.0e}" for gap in gaps) + " |")
    print("Each figure is the distance between our weights and theirs, as a share of their step's length.")


def measure_worth(data: str, seeds: int) -> None:
    bench, rows = Bench("cifar10", data, home() / "plus.json", trials=0), {}
    for title, values in {"The paper's equations": {}, **DIFFERENCES, "All of them": ALL}.items():
        runs = [bench.run(Arm(title, "ccl"), values, FRESH_SEED + seed, "test") for seed in range(seeds)]
        rows[title] = [run["predictor"] for run in runs]
        print(title, rows[title], flush=True)
    report(rows, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a path that holds CIFAR-10")
    parser.add_argument("--step", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.step:
        compare_step(options.data, options.step)
    else:
        measure_worth(options.data, options.seeds)


if __name__ == "__main__":
    main()
