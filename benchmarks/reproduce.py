"""Run one benchmark of the CCL paper's tables under its protocol, and print our figures beside the published.

Finished runs are kept and broken ones resumed, so the same command goes on where it stopped.

python benchmarks/reproduce.py seq-cifar10 --methods er derpp ccl --buffer-size 200
"""

import argparse
from statistics import fmean, stdev
from typing import Any

import ccl
from ccl.methods import METHODS
from ccl.settings import published
from ccl.settings.fields import from_text

PROTOCOLS: dict[str, dict[str, Any]] = {
    "seq-cifar10": {"dataset": "cifar10"},
    "seq-cifar100": {"dataset": "cifar100"},
    "seq-cifar100-10": {"dataset": "cifar100", "tasks": 10},
    "seq-cifar100-20": {"dataset": "cifar100", "tasks": 20},
    "gcil-uniform": {"dataset": "cifar100", "scenario": "gcil-uniform"},
    "gcil-longtail": {"dataset": "cifar100", "scenario": "gcil-longtail"},
    "dn4il": {"dataset": "dn4il"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=PROTOCOLS)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), help="by default, all with a published figure")
    parser.add_argument("--buffer-size", type=int, choices=[200, 500], default=200)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--data", help="a path that holds the dataset, in place of its download")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a departure from the protocol")
    options = parser.parse_args()
    departures = {key: from_text(value) for key, value in (item.split("=", 1) for item in options.set)}
    protocol = PROTOCOLS[options.benchmark] | {"preset": "paper", "buffer_size": options.buffer_size} | departures

    print("| Method | Setting | Ours | Published | Minutes a run | Differs in |\n" + "|---" * 6 + "|")
    for method in options.methods:
        if (
            protocol.get("scenario", "domain" if options.benchmark == "dn4il" else "task")
            not in METHODS[method].scenarios
        ):
            continue
        config = ccl.RunConfig(method=method, **protocol)
        figures = published.beside(config)
        settings = config.flat() | {"dataset": options.data or config.dataset}
        runs = [ccl.train(ccl.RunConfig(**settings | {"seed": seed})) for seed in range(options.seeds) if figures]
        for figure in figures:
            key = "task_il_accuracy" if figure.setting == "Task-IL" else "average_accuracy"
            scores = [run.metrics[key] or 0 for run in runs]
            ours = f"{fmean(scores):.2f}" + (f" ± {stdev(scores):.2f}" if len(scores) > 1 else "")
            minutes = fmean(run.history().seconds for run in runs) / 60
            print(
                f"| {figure.method} | {figure.setting} | {ours} | {figure.mean:.2f} ± {figure.std:.2f} "
                f"| {minutes:.1f} | {', '.join(figure.differences) or 'nothing'} |",
                flush=True,
            )


if __name__ == "__main__":
    try:
        main()
    except ccl.UserError as error:
        raise SystemExit(str(error)) from None
