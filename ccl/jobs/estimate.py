"""How long a run will take here, from timing a few of its steps."""

import itertools
import time
from collections.abc import Callable, Hashable
from dataclasses import replace

import torch

from ccl.data.scenario import Scenario
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.plugins import explaining_faults
from ccl.settings import assembly
from ccl.settings.config import RunConfig
from ccl.training import devices
from ccl.training.evaluation import evaluating, logits_of, spread_rows

TIMING_SECONDS, TIMED_IMAGES = 0.08, 64
KEPT_SECONDS = 60  # a timing from a busy moment should not stand for good
_timings: dict[Hashable, tuple[float, float, float]] = {}


def seconds(config: RunConfig) -> float:
    scenario = assembly.scenario_of(config, assembly.dataset_of(config))
    stages = assembly.stages_of(config, scenario)
    switches = tuple(value for value in config.params.values() if not isinstance(value, float))
    hardware = (config.device, config.threads, config.precision)
    key = (config.method_type, config.backbone, scenario.train.images.shape[1:], config.batch_size, switches, hardware)
    if key not in _timings or time.monotonic() - _timings[key][0] > max(KEPT_SECONDS, 1000 * _timings[key][1]):
        with explaining_faults():
            _timings[key] = time.monotonic(), *_time(config, scenario)
    _, per_step, per_test_image = _timings[key]
    tested = sum(len(task.test_rows) for stage in stages for task in scenario.tasks[: stage.task + 2])
    if config.eval_every:  # on average, half of the tasks have begun
        evaluations = sum(stage.steps for stage in stages) // config.eval_every
        tested += evaluations * min(config.eval_images, len(scenario.test)) // 2
    return per_step * sum(stage.steps for stage in stages) + per_test_image * (tested + len(scenario.test))


def _time(config: RunConfig, scenario: Scenario) -> tuple[float, float]:
    device = devices.pick(config.device)
    with devices.using(device, config.threads or devices.default_threads(config.backbone)):
        method = assembly.method_of(config, scenario, device)
        task = method.clock.task = len(scenario.tasks) // 2 if method.capturable else 0  # others may need a past
        rows = spread_rows(len(scenario.tasks[task].train_rows), max(config.batch_size, TIMED_IMAGES))
        data = Examples.of(scenario.training_set(task, rows), task, method.second_view, device)
        examples = data[: config.batch_size]
        batch = Batch(examples, torch.zeros_like(examples.labels), method.setup.augmentation)

        if not method.capturable:
            with method.randomness("estimate"):
                method.begin_task(data)
                method.clock.phase = assembly.stages_of(config, scenario)[0].phases[0].name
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


def _quickest(work: Callable[[], None]) -> float:
    """The first call warms up. Of the others the quickest counts, as it was the least disturbed."""
    work()
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < TIMING_SECONDS:
        work()
        marks.append(time.perf_counter())
    return min(end - start for start, end in itertools.pairwise(marks))
