"""Driving the training loop for one run: its events go to the file, and its state is saved as it goes."""

import logging
import math
import platform
import time
from contextlib import closing, suppress
from typing import Any

import torch
from filelock import BaseFileLock, Timeout

from ccl.analysis.history import Event
from ccl.data.dataset import Dataset
from ccl.errors import UserError
from ccl.inspection.restore import scenario_again
from ccl.jobs.control import Control
from ccl.settings import assembly
from ccl.store.event_file import EventWriter
from ccl.store.run import Run, Standing
from ccl.training import devices
from ccl.training.loop import Trainer
from ccl.version import __version__

SAVE_INTERVAL = 1.0  # seconds; pages show these states as the latest weights
SAVE_SHARE = 0.03  # but saving may take no more of the time than this
QUIET_SECONDS = 2.0  # a slow run reports at least this often at first, and more rarely as it grows


def claim(run: Run) -> BaseFileLock | None:
    """Take the run for training, unless it is finished or someone else has it."""
    lock = run.lock()
    try:
        lock.acquire(timeout=0.2)  # a reader holds it for a moment to see whether it is free
    except Timeout:
        return None
    if run.status == "finished":
        lock.release()
        return None
    run.set_standing(Standing(status="queued"))
    return lock


def execute(run: Run, lock: BaseFileLock, control: Control, dataset: Dataset | None = None) -> None:
    """Train a claimed run until it ends, and record how it ended. A cluster's worker is handed the `dataset`."""
    ending = Standing(status="interrupted")
    try:
        ending = Standing(status="stopped") if control.stopping else _train(run, control, dataset)
    except Exception as error:
        ending = Standing(status="failed", error=_explain(error))
    finally:
        with suppress(OSError):  # on a full disk, the freed lock alone marks the run as interrupted
            run.set_standing(ending)
        lock.release()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _explain(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
        return "The device ran out of memory. Use a smaller batch, buffer or network, or free the device and resume."
    if isinstance(error, OSError):
        return f"The run could not be saved: {error.strerror}. Put that right and resume it."
    logging.getLogger("ccl").exception("Training failed")
    return f"Training failed unexpectedly ({type(error).__name__}). The log has the details."


def _train(run: Run, control: Control, dataset: Dataset | None) -> Standing:
    config = run.config
    device = devices.pick(config.device, control.gpu)
    run.set_standing(Standing(status="running"))
    with devices.using(device, config.threads or devices.default_threads(config.backbone)):
        scenario = scenario_again(run, dataset)
        method = assembly.method_of(config, scenario, device)
        if method.revision != run.manifest.revision:
            raise UserError(f"{method.title} has changed since run {run.id} began. Start a new run.")
        with closing(EventWriter(run.events_file)) as writer:
            finished = _Sitting(run, Trainer(method, scenario, config.capture), writer, control).train()
    if not finished:
        return Standing(status="stopped")
    return Standing(status="finished", average_accuracy=run.metrics["average_accuracy"])


class _Sitting:
    def __init__(self, run: Run, trainer: Trainer, writer: EventWriter, control: Control) -> None:
        self.run, self.trainer, self.writer, self.control = run, trainer, writer, control
        state = run.checkpoints.latest()
        if state:
            trainer.load_state_dict(state)
        self.origin = time.perf_counter() - (state["seconds"] if state else 0)
        self.save_at, self.reported_at, self.step_due = -math.inf, self.seconds, 0.0
        self.step_mode = trainer.stepper.status

    @property
    def seconds(self) -> float:
        """Time spent training, scoring and saving, over all sittings. Waiting does not count."""
        return time.perf_counter() - self.origin

    def train(self) -> bool:
        self.record(self.trainer.event("start", environment=self.environment()))
        for event in self.trainer.run():
            if event:
                self.record(event)
                if event["event"] == "task":
                    self.save(finished_task=event["task"])
            elif not self.between_steps():
                return False
        return True

    def between_steps(self) -> bool:
        control, trainer = self.control, self.trainer
        if trainer.stepper.status != self.step_mode:
            self.step_mode = trainer.stepper.status
            self.record(trainer.event("environment", environment={"step": self.step_mode}))
        if control.paused or self.seconds - self.reported_at > max(QUIET_SECONDS, self.seconds / 100):
            for event in trainer.glance(probe=control.paused):
                self.record(event)
        if control.paused or self.seconds >= self.save_at:
            self.save()
        self.wait()
        if control.stopping:
            for event in trainer.glance(probe=False):
                self.record(event)
            self.save()
        return not control.stopping

    def wait(self) -> None:
        control, began = self.control, time.perf_counter()
        if control.paused:
            self.run.set_standing(Standing(status="paused"))
            control.wait_while_paused()
            if not control.paused:
                self.run.set_standing(Standing(status="running"))
        elif control.seconds_per_task:
            stage = self.trainer.stages[self.trainer.finished_stages]
            control.sleep(self.step_due - began)
            # A little slack lets the steps make up for the time that scoring takes.
            self.step_due = max(self.step_due, began - 0.5) + control.seconds_per_task * len(stage.tasks) / stage.steps
        waited = time.perf_counter() - began
        self.origin += waited
        self.save_at -= waited  # slowed runs are saved by the clock on the wall

    def record(self, event: Event) -> None:
        self.reported_at = self.seconds
        self.writer.append({**event, "seconds": round(self.reported_at, 3)})

    def save(self, finished_task: int | None = None) -> None:
        began = self.seconds
        self.writer.sync()  # a state must never be ahead of the events
        self.run.checkpoints.save({**self.trainer.state_dict(), "seconds": began}, finished_task)
        self.save_at = self.seconds + max(SAVE_INTERVAL, (self.seconds - began) / SAVE_SHARE)

    def environment(self) -> dict[str, Any]:
        setup = self.trainer.setup
        return {
            "device": setup.device.type,
            "device_name": devices.describe(setup.device),
            "threads": torch.get_num_threads(),
            "precision": "bf16" if setup.bf16 else "fp32",
            "step": self.step_mode,
            "ccl": __version__,
            "torch": str(torch.__version__),
            "python": platform.python_version(),
        }
