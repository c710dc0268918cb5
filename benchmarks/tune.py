"""Tune the lecture preset on validation data, with one search and one budget for every method.

python benchmarks/tune.py fashion class
python benchmarks/tune.py cifar10 class --data cifar10.npz --trials 8 --seeds 1
"""

import argparse
import json
from typing import Any

from filelock import FileLock

from ccl.methods import METHODS
from ccl.paths import home, write_whole
from ccl.research.tuning import Tuner
from ccl.settings.config import RunConfig
from ccl.settings.presets import TUNED


def tune(case: str, settings: dict[str, Any], trials: int, seeds: int) -> None:
    found = Tuner(settings | {"device": "cpu", "threads": 1}, trials, seeds).search()
    for trial in found.trials:
        print(f"{case} {found.method} {trial.params}: {trial.accuracy}", flush=True)
    save(case, found.method, found.best.params, found.best.accuracy or 0, len(found.trials), seeds)


def save(case: str, method: str, params: dict[str, Any], accuracy: float, trials: int, seeds: int) -> None:
    entry = {"params": params, "validation_accuracy": round(accuracy, 1), "trials": trials, "seeds": seeds}
    with FileLock(home() / "tuning.lock"):
        tuned = json.loads(TUNED.read_text("utf-8"))
        tuned.setdefault(case, {})[method] = entry
        write_whole(TUNED, json.dumps(tuned, indent=1, sort_keys=True).encode() + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("scenario")
    parser.add_argument("--data", help="a path that holds the dataset, in place of its download")
    parser.add_argument("--backbone", help="in place of the preset's; its name is added to the entry's")
    parser.add_argument("--methods", nargs="+", default=list(METHODS))
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    for method in options.methods:
        if options.scenario in METHODS[method].scenarios:
            settings: dict[str, Any] = {
                "dataset": options.data or options.dataset,
                "scenario": options.scenario,
                "method": method,
            }
            if options.data:  # a file counts as the user's own images, which are not mirrored
                settings["flip"] = RunConfig(dataset=options.dataset).flip
            name = "-".join(filter(None, [options.dataset, options.backbone]))
            tune(f"{name}/{options.scenario}", settings | {"backbone": options.backbone}, options.trials, options.seeds)


if __name__ == "__main__":
    main()
