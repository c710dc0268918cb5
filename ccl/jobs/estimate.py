"""How long a run will take here, from timing a few of its steps."""

import itertools
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from cachetools import TLRUCache, cached

from ccl.methods import METHODS
from ccl.methods.base import Learner, Method
from ccl.methods.importance import flat_gradient
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.plugins import explaining_faults
from ccl.methods.setup import ExtraWork
from ccl.networks.feature_cache import FeatureCache
from ccl.networks.transfer import Transfer
from ccl.settings.config import RunConfig
from ccl.settings.experiment import CPU, Experiment, params_of, remembered, setup_of
from ccl.training import devices
from ccl.training.evaluation import evaluating, logits_of, seeded, spread_rows
from ccl.training.interrupts import Interruptible
from ccl.training.loading import TaskLoader

TIMING_SECONDS, TIMED_IMAGES = 0.08, 64
KEPT_SECONDS = 60  # a timing from a busy moment should not stand for good
UPDATE_SECONDS, FLOPS_PER_SECOND = 4e-4, 5e10  # for the small parts of `ExtraWork`, which are not timed
HOOK_SECONDS = 1.0  # a plug-in's hooks are timed for no longer


class _Timing(NamedTuple):
    step: float
    image: float
    gradient: float


def seconds(config: RunConfig) -> float:
    experiment = Experiment(config)
    (steps, test_images, image_shape), work = _workload(experiment), extra_work(experiment)
    timing = _time(experiment, image_shape, bool(work.gradients))
    timed = timing.step * steps + timing.image * (test_images + work.images) + timing.gradient * work.gradients
    return timed + UPDATE_SECONDS * work.updates + work.flops / FLOPS_PER_SECOND + hook_seconds(experiment)


@remembered
def extra_work(experiment: Experiment) -> ExtraWork:
    """What a built-in method does between its steps, in the whole run."""
    method, params = experiment.config.method_type, params_of(experiment.config)
    setup = setup_of(experiment.config, experiment.scenario.summary, CPU)
    tasks = range(len(setup.task_sizes) if METHODS.is_built_in(method) else 0)
    return sum((method.extra_work(task, params, setup) for task in tasks), ExtraWork())


@remembered
def hook_seconds(experiment: Experiment) -> float:
    """What a plug-in does between its steps: timed on a few images and on more, and drawn out to all of them."""
    method, sizes = experiment.config.method_type, experiment.scenario.summary.task_sizes
    hooks = ("begin_task", "begin_phase", "end_task")
    if METHODS.is_built_in(method) or all(getattr(method, hook) is getattr(Method, hook) for hook in hooks):
        return 0
    many = min(TIMED_IMAGES, *sizes)
    few = max(many // 4, 1)
    if (long := _time_hooks(experiment, many)) >= HOOK_SECONDS:
        return long * sum(sizes) / many
    short, long = _time_hooks(experiment, few), min(long, _time_hooks(experiment, many))  # the first warmed up
    return long * len(sizes) + max(long - short, 0) / max(many - few, 1) * (sum(sizes) - many * len(sizes))


def _time_hooks(experiment: Experiment, images: int) -> float:
    """The dearer of the first two tasks, each with a single step."""
    totals = [0.0]

    def call(hook: Callable[..., object], *arguments: object) -> None:
        began = time.perf_counter()

        def check_time() -> None:
            if totals[-1] + time.perf_counter() - began > HOOK_SECONDS:
                raise TimeoutError

        try:
            with Interruptible(check_time):
                hook(*arguments)
        finally:
            totals[-1] += time.perf_counter() - began

    # The hooks may fail on so few images. If they fail on all, the run will say so.
    with _hardware(experiment.config) as device, suppress(Exception):
        method = experiment.method(device)
        for task in range(min(len(method.setup.task_sizes), 2)):
            method.clock.task, data = task, _sample(method, experiment, task, images)
            totals.append(0)
            with seeded(method, "estimate"):
                call(method.begin_task, data)
                for phase in method.phases(task, method.setup.epochs, method.params):
                    method.clock.phase = phase.name
                    call(method.begin_phase, phase.name, data)
                    method.observe(_batch(method, data))
                call(method.end_task, data)
    return max(totals)


@remembered
def _workload(experiment: Experiment) -> tuple[int, int, tuple[int, ...]]:
    """The steps, the images that are scored, and the shape of one."""
    config, scenario, plans = experiment.config, experiment.scenario, experiment.plans
    steps = sum(plan.steps for plan in plans)
    tested = sum(len(task.test_rows) for plan in plans for task in scenario.tasks[: plan.task + 2])
    if config.eval_every:  # on average, half of the tasks have begun
        tested += steps // config.eval_every * min(config.eval_images, len(scenario.test)) // 2
    return steps, tested + len(scenario.test), scenario.train.images.shape[1:]


def feature_seconds(config: RunConfig) -> float:
    """What comes before training: the features of a frozen backbone that are not on disk yet."""
    if not config.transfer or not (missing := missing_features(experiment := Experiment(config))):
        return 0
    device, threads = (
        devices.pick(config.device, backbone=config.backbone),
        config.threads or devices.default_threads(config.backbone),
    )
    return missing * _seconds_per_feature(config.transfer, device, experiment.setup(device).precision, threads)


def missing_features(experiment: Experiment) -> int:
    if not (config := experiment.config).head:
        return 0
    return TaskLoader(
        experiment.method(devices.pick(config.device, backbone=config.backbone)), experiment.scenario
    ).missing_features()


@lru_cache(maxsize=8)
def _seconds_per_feature(transfer: Transfer, device: torch.device, precision: str, threads: int) -> float:
    cache = FeatureCache(transfer, device, precision)
    blank = np.zeros((1, transfer.side, transfer.side, 3), np.uint8)
    with devices.using(device, threads):
        return _quickest(lambda: cache.compute(blank)) / cache.batch_size


def _timing_key(experiment: Experiment, *facts: Hashable) -> Hashable:
    config = experiment.config
    # A weight of zero may switch a pass off.
    switches = tuple(bool(value) if isinstance(value, float) else value for value in config.params.values())
    hardware = (config.device, config.threads, config.precision)
    return config.method_type, config.transfer or config.backbone, config.batch_size, switches, hardware, facts


@cached(TLRUCache(256, lambda _, timing, now: now + max(KEPT_SECONDS, 1000 * timing.step)), _timing_key, Lock())
def _time(experiment: Experiment, image_shape: tuple[int, ...], takes_gradients: bool) -> _Timing:
    config = experiment.config
    with _hardware(config) as device, explaining_faults():
        method = experiment.method(device)
        # A step is dearer in later tasks, but a user's method may need a past to take one.
        task = method.clock.task = len(experiment.scenario.tasks) // 2 if METHODS.is_built_in(type(method)) else 0
        data = _sample(method, experiment, task, max(config.batch_size, 0 if config.pretrained else TIMED_IMAGES))
        with seeded(method, "estimate"):
            method.begin_task(data)
            method.clock.phase = experiment.plans[0].phases[0].name
            method.begin_phase(method.clock.phase, data)

        def step() -> None:
            with seeded(method, "estimate"):
                method.observe(_batch(method, data))
            method.rate_share.item()  # reading waits for the device

        def test() -> None:
            with evaluating(method):
                for network in method.networks:
                    logits_of(method, network, data, task).cpu()

        def two_gradients() -> None:
            assert isinstance(method, Learner)
            logits = method.working.eval()(Batch(data[:1]).inputs)[0]
            (flat_gradient(logits[0], method).square() + flat_gradient(logits[-1], method).square()).sum().item()

        return _Timing(_quickest(step), _quickest(test) / len(data), takes_gradients and _quickest(two_gradients) / 2)


@contextmanager
def _hardware(config: RunConfig) -> Iterator[torch.device]:
    device = devices.pick(config.device, backbone=config.backbone)
    with devices.using(device, config.threads or devices.default_threads(config.backbone)):
        yield device


def _sample(method: Method, experiment: Experiment, task: int, images: int) -> Examples:
    split = experiment.scenario.training_set(task, spread_rows(method.setup.task_sizes[task], images))
    data = Examples.of(split, task, method.second_view, method.setup.device)
    if method.setup.reads_features:  # blank ones take the head as long
        return replace(Examples.join([method.template()] * len(data)), labels=data.labels, tasks=data.tasks)
    return data


def _batch(method: Method, data: Examples) -> Batch:
    examples = data[: method.setup.batch_size]
    return Batch(examples, torch.zeros_like(examples.labels), method.setup.augmentation)


def _quickest(work: Callable[[], object]) -> float:
    """The first call warms up. Of the others the quickest counts, as it was the least disturbed."""
    work()
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < TIMING_SECONDS:
        work()
        marks.append(time.perf_counter())
    return min(end - start for start, end in itertools.pairwise(marks))
