"""How long a run will take here, from timing a few of its steps."""

import itertools
import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.plugins import explaining_faults
from ccl.networks.feature_cache import FeatureCache
from ccl.networks.transfer import Transfer
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment, remembered
from ccl.training import devices
from ccl.training.evaluation import evaluating, logits_of, spread_rows
from ccl.training.feeding import Feed

TIMING_SECONDS, TIMED_IMAGES = 0.08, 64
KEPT_SECONDS = 60  # a timing from a busy moment should not stand for good
_timings: dict[Hashable, tuple[float, float, float]] = {}


def seconds(config: RunConfig) -> float:
    experiment = Experiment(config)
    steps, test_images, image_shape = _workload(experiment)
    switches = tuple(value for value in config.params.values() if not isinstance(value, float))
    hardware = (config.device, config.threads, config.precision)
    key = (config.method_type, config.transfer or config.backbone, image_shape, config.batch_size, switches, hardware)
    if key not in _timings or time.monotonic() - _timings[key][0] > max(KEPT_SECONDS, 1000 * _timings[key][1]):
        with explaining_faults():
            _timings[key] = time.monotonic(), *_time(experiment)
    _, per_step, per_test_image = _timings[key]
    return per_step * steps + per_test_image * test_images


@remembered
def _workload(experiment: Experiment) -> tuple[int, int, tuple[int, ...]]:
    """The steps, the images that are scored, and the shape of one."""
    config, scenario, stages = experiment.config, experiment.scenario, experiment.stages
    steps = sum(stage.steps for stage in stages)
    tested = sum(len(task.test_rows) for stage in stages for task in scenario.tasks[: stage.task + 2])
    if config.eval_every:  # on average, half of the tasks have begun
        tested += steps // config.eval_every * min(config.eval_images, len(scenario.test)) // 2
    return steps, tested + len(scenario.test), scenario.train.images.shape[1:]


def feature_seconds(config: RunConfig) -> float:
    """What comes before training: the features of a frozen backbone that are not on disk yet."""
    if not config.transfer or not (missing := missing_features(config)):
        return 0
    device, threads = (
        devices.pick(config.device, backbone=config.backbone),
        config.threads or devices.default_threads(config.backbone),
    )
    bf16 = devices.uses_bf16(config.precision, config.backbone, device)
    return missing * _seconds_per_feature(config.transfer, device, bf16, threads)


def missing_features(config: RunConfig) -> int:
    if not config.head:
        return 0
    experiment = Experiment(config)
    return Feed(
        experiment.method(devices.pick(config.device, backbone=config.backbone)), experiment.scenario
    ).missing_features()


@lru_cache(maxsize=8)
def _seconds_per_feature(transfer: Transfer, device: torch.device, bf16: bool, threads: int) -> float:
    cache = FeatureCache(transfer, device, bf16)
    blank = np.zeros((1, transfer.side, transfer.side, 3), np.uint8)
    with devices.using(device, threads):
        return _quickest(lambda: cache.compute(blank)) / cache.batch_size


def _time(experiment: Experiment) -> tuple[float, float]:
    config, scenario = experiment.config, experiment.scenario
    device = devices.pick(config.device, backbone=config.backbone)
    with devices.using(device, config.threads or devices.default_threads(config.backbone)):
        method = experiment.method(device)
        task = method.clock.task = len(scenario.tasks) // 2 if method.capturable else 0  # others may need a past
        rows = spread_rows(
            len(scenario.tasks[task].train_rows),
            config.batch_size if config.pretrained else max(config.batch_size, TIMED_IMAGES),
        )
        split = scenario.training_set(task, rows)
        data = Examples.of(split, task, method.second_view, device)
        if method.setup.reads_features:  # blank ones take the head as long
            data = replace(Examples.join([method.template()] * len(data)), labels=data.labels, tasks=data.tasks)
        examples = data[: config.batch_size]
        batch = Batch(examples, torch.zeros_like(examples.labels), method.setup.augmentation)

        if not method.capturable:
            with method.randomness("estimate"):
                method.begin_task(data)
                method.clock.phase = experiment.stages[0].phases[0].name
                method.begin_phase(method.clock.phase, data)

        def step() -> None:
            with method.randomness("estimate"):
                method.observe(replace(batch))
            method.rate_share.item()  # reading waits for the device

        def test() -> None:
            with evaluating(method):
                for network in method.networks:
                    logits_of(method, network, data, task).cpu()

        return _quickest(step), _quickest(test) / len(data)


def _quickest(work: Callable[[], object]) -> float:
    """The first call warms up. Of the others the quickest counts, as it was the least disturbed."""
    work()
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < TIMING_SECONDS:
        work()
        marks.append(time.perf_counter())
    return min(end - start for start, end in itertools.pairwise(marks))
