"""Tune the seminar preset on CIFAR-10's validation data, with the same trials for every method, and compare them.

python benchmarks/seminar.py cifar10.npz                                     only tunes, and writes tuned.json
python benchmarks/seminar.py cifar10.npz --arms ccl-plus er-plus --seeds 3

Each method tries the lecture's values and the paper's. A run also keeps slow averages that teach nothing, so one
trial scores every horizon. Finished runs are kept, so the script can be stopped and started again.
"""

import argparse
import copy

import torch
from plus import ARMS, FRESH_SEED, Arm, Bench, Values, report
from tune import save

import ccl
from ccl.analysis.metrics import mean_of_known
from ccl.methods import METHODS
from ccl.paths import home
from ccl.research.tuning import FIRST_SEED
from ccl.settings.experiment import Experiment
from ccl.training import devices
from ccl.training.evaluation import score
from ccl.training.loop import Trainer

SEMINAR_ARMS = {"er": Arm("ER", "er"), "derpp": Arm("DER++", "derpp")} | {k: v for k, v in ARMS.items() if not v.fixed}
HORIZONS = (0.5, 0.7, 0.85, 1.0, 1.3)
AVERAGE_EVERY, BATCH_NORM_PASSES = 4, 40


def candidates(arm: Arm) -> list[Values]:
    """An arm with additions takes its plain method's loss weights, and the rest from CCL+."""
    lecture, paper = (
        ccl.RunConfig(dataset="cifar10", method=arm.plain or arm.method, preset=preset).params
        for preset in ("lecture", "paper")
    )
    weights = [name for axis in METHODS[arm.plain or arm.method].parameters_type.search_axes() for name in axis]
    first = {name: lecture[name] for name in weights}
    second = {
        name: paper[name] or first[name] for name in weights
    }  # a published decay counts steps, so it cannot serve
    if arm.plain:
        plus = ccl.RunConfig(dataset="cifar10", method="ccl-plus").params
        return [first | {"lr": plus["lr"], "shift": plus["shift"]}, second | {"lr": plus["lr"], "shift": 1.0}]
    return [first, second]


def horizon_of(method: str) -> str | None:
    return next(
        (key for key in ("horizon", "stable_horizon") if key in METHODS[method].parameters_type.model_fields), None
    )


def measure_horizons(config: ccl.RunConfig, networks: tuple[str, ...]) -> dict[str, float]:
    """The final accuracies, under keys such as '0.7 vote'. A method without a slow average has the horizon 0."""
    experiment, device = Experiment(config), torch.device("cpu")
    with devices.using(device, threads=1):
        method = experiment.method(device)
        assert isinstance(method, ccl.ReplayLearner)
        trainer = Trainer(method, experiment.scenario, watched=False)
        slow = method.voters(method.predictor) if horizon_of(config.method) else ()
        leaders = {name: method.shape if method.view_for(name) else method.working for name in slow}
        copies = {horizon: copy.deepcopy(leaders) for horizon in (HORIZONS if slow else [0])}
        for event in trainer.run():
            if event is None and (step := method.clock.total_steps) % AVERAGE_EVERY == 0:
                for horizon, averages in copies.items():
                    for name, average in averages.items():
                        share = max(1 / (horizon * method.setup.steps_per_task), 0.5 / (step + 2))  # with the warm-up
                        with torch.no_grad():
                            weights = list(average.parameters()), list(leaders[name].parameters())
                            torch._foreach_lerp_(*weights, AVERAGE_EVERY * share)
        found, tests = {}, list(map(trainer.test_set, range(config.tasks)))
        for horizon, averages in copies.items():
            for name, average in averages.items():
                setattr(method, name, average.requires_grad_(False))
                for replay in filter(None, (method.recall() for _ in range(BATCH_NORM_PASSES))):
                    method.predict(replay, name, None)
            for name in networks or [method.predictor]:
                found[f"{horizon} {name}"] = mean_of_known(score(method, name, experiment.scenario, tests)["accuracy"])
    return found


def tune(bench: Bench, arm: Arm) -> tuple[Values, str]:
    """The arm's values, and the network that answers."""
    trials = list[tuple[float, Values, str]]()
    for values in (tried := candidates(arm)):
        found = bench.run(arm, values | {"preset": "seminar"}, FIRST_SEED, "validation", measure_horizons)
        print(arm.title, values, {key: round(accuracy, 1) for key, accuracy in found.items()}, flush=True)
        trials += [(accuracy, values, key) for key, accuracy in found.items()]
    accuracy, values, best = max(trials, key=lambda trial: trial[0])
    horizon, network = best.split()
    if key := horizon_of(arm.method):
        values = values | {key: float(horizon)}
    if arm.method in METHODS.built_in:
        save("cifar10-seminar/class", arm.method, values, accuracy, len(tried), seeds=1)
    return values, network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a path that holds CIFAR-10")
    parser.add_argument("--arms", nargs="+", choices=SEMINAR_ARMS, default=list(SEMINAR_ARMS))
    parser.add_argument("--seeds", type=int, default=0)
    options = parser.parse_args()
    bench = Bench("cifar10", options.data, home() / "seminar.json", trials=0)
    arms = [SEMINAR_ARMS[name] for name in options.arms]
    tuned = [tune(bench, arm) for arm in arms]
    rows, flops = dict[str, list[float]](), dict[str, float]()
    for seed in range(FRESH_SEED, FRESH_SEED + options.seeds):
        for arm, (values, network) in zip(arms, tuned, strict=True):
            found = bench.run(arm, values | {"preset": "seminar"}, seed, "test")
            print(f"{arm.title}, seed {seed}: {found}", flush=True)
            rows.setdefault(arm.title, []).append(found[network])
            flops[arm.title] = found["flops"]
    if rows:
        report(rows, flops)


if __name__ == "__main__":
    main()
