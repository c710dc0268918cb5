"""Where a training step's time goes on one core, and what a whole run of such steps would take.

python benchmarks/steps.py --backbone cnn
python benchmarks/steps.py --backbone resnet18 --steps 2
python benchmarks/steps.py --preset seminar --dataset cifar10.npz --methods sgd er derpp cls-er ccl ccl-plus --steps 3
"""

import argparse
import itertools
import time
from collections import Counter

import torch
from torch.profiler import ProfilerActivity, profile

import ccl
from ccl.methods.parts.batch import Batch
from ccl.settings.experiment import Experiment
from ccl.training import devices
from ccl.training.costs import counting_flops
from ccl.training.evaluation import evaluating, logits_of
from ccl.training.loading import TaskLoader
from ccl.training.schedule import batches, plan_tasks

KERNELS = {
    "Convolution": ("convolution",),
    "Batch norm": ("batch_norm",),
    "ReLU": ("threshold", "clamp_min"),
    "Linear": ("::mm", "::addmm"),
}
SCORED_IMAGES = 128


def row(config: ccl.RunConfig, steps: int) -> str:
    scenario = Experiment(config).scenario
    method = Experiment(config).method(torch.device("cpu"))
    plans, data = plan_tasks(type(method), method.params, method.setup), TaskLoader(method, scenario).training(0)
    stream = batches(data, plans[0], method.setup, 0)
    first, second, *timed = itertools.islice(stream, 2 + steps)
    method.observe(first)  # it fills a replay batch
    with counting_flops(method) as tally:
        method.observe(second)
    began = time.perf_counter()
    for batch in timed:
        method.observe(batch)
    seconds = (time.perf_counter() - began) / steps

    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        began = time.perf_counter()
        for batch in timed:
            method.observe(Batch(batch.examples, batch.variants, batch.augmentation))
        profiled = time.perf_counter() - began
    shares = Counter[str]()
    for event, (kind, words) in itertools.product(profiler.key_averages(), KERNELS.items()):
        if event.key.startswith("aten::") and any(word in event.key for word in words):
            shares[kind] += event.self_cpu_time_total / 1e6 / profiled

    with evaluating(method):
        began = time.perf_counter()
        for network in method.networks:
            logits_of(method, network, data[:SCORED_IMAGES], 0)
        per_image = (time.perf_counter() - began) / len(data[:SCORED_IMAGES])
    # The tasks so far and the next one are scored after each task, and all of them before the first.
    scored = sum(len(task.test_rows) for plan in plans for task in scenario.tasks[: plan.task + 2])
    minutes = (seconds * sum(plan.steps for plan in plans) + per_image * (scored + len(scenario.test))) / 60
    parts = [f"{share:.0%}" for share in (*(shares[kind] for kind in KERNELS), 1 - sum(shares.values()))]
    cells = [config.backbone, config.method, f"{1000 * seconds:.0f}", f"{tally.flops / seconds / 1e9:.0f}", *parts]
    return f"| {' | '.join(cells)} | {minutes:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="fashion")
    parser.add_argument("--preset", default="lecture")
    parser.add_argument("--backbone")
    parser.add_argument("--methods", nargs="+", default=["er", "ccl"])
    parser.add_argument("--steps", type=int, default=50)
    options = parser.parse_args()
    columns = ["Backbone", "Method", "ms a step", "GFLOP/s", *KERNELS, "All else", "Minutes a run"]
    print(f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    with devices.using(torch.device("cpu"), threads=1):
        for method in options.methods:
            shared = {"dataset": options.dataset, "preset": options.preset, "backbone": options.backbone}
            print(row(ccl.RunConfig(**shared, method=method, device="cpu"), options.steps), flush=True)


if __name__ == "__main__":
    main()
