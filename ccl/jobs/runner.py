"""The one driver of the training loop. A run's events go to the file, and its state is saved as it goes."""

import logging
import math
import platform
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import torch
from filelock import FileLock

from ccl.data.dataset import Dataset
from ccl.errors import Diverged, UserError
from ccl.events import Event
from ccl.jobs.control import Control, Stopped
from ccl.methods.plugins import Plugin, describe_fault, install
from ccl.store import damage
from ccl.store.event_file import EventWriter
from ccl.store.restore import resumable
from ccl.store.run import Run, RunStatus
from ccl.training import devices, streams
from ccl.training.loop import Trainer
from ccl.version import __version__

SAVE_INTERVAL = 1.0  # seconds; pages show these states as the latest weights
SAVE_SHARE = 0.03  # but saving may take no more of the time than this
QUIET_SECONDS = 2.0  # a slow run reports at least this often at first, and more rarely as it grows


def fit(run: Run, control: Control, dataset: Dataset | None = None, plugins: Sequence[Plugin] = ()) -> RunStatus:
    """Train a claimed run here, until it ends or is stopped. A worker is handed what it cannot find itself."""
    try:
        for plugin in plugins:
            install(plugin)
        # A worker whose parent was killed may still be saving its last step.
        with FileLock(run.path / "writing"):
            return _train(run, control, dataset)
    except Stopped:
        return RunStatus(status="stopped")
    except Exception as error:
        return RunStatus(status="failed", error=_explain(error), diverged=isinstance(error, Diverged))
    finally:
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()


def _explain(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
        return "The device ran out of memory. Use a smaller batch, buffer or network, or free the device and resume."
    fault = describe_fault(error)
    if isinstance(error, OSError) and not fault:
        return f"The run could not be saved: {error.strerror}. Put that right and resume it."
    logging.getLogger("ccl").exception("Training failed")
    if fault:
        return f"The method failed in {fault}"
    return f"Training failed unexpectedly ({type(error).__name__}). The log has the details."


def _train(run: Run, control: Control, dataset: Dataset | None) -> RunStatus:
    config = run.config
    device = devices.pick(config.device, control.gpu, config.backbone)
    run.write_status(RunStatus(status="running"))
    threads = config.threads or control.quota.threads or devices.default_threads(config.backbone)
    with devices.using(device, threads), streams.own(device, config.own_stream):
        experiment, (state, fault) = resumable(run, dataset), damage.survey(run)
        if fault:
            logging.getLogger("ccl").warning("%s Training goes back to before the damage.", fault)
        method, scenario = experiment.method(device), experiment.scenario
        trainer = Trainer(method, scenario, config.capture, compiled=config.compile, check_stop=control.check_stop)
        if state := experiment.state_to_resume(state):
            trainer.load_state_dict(state)
        features = _compute_features(trainer, control)
        with closing(EventWriter(run.events_file)) as writer:
            finished = _Runner(run, trainer, writer, control, state["seconds"] if state else 0).train(features)
    if not finished:
        return RunStatus(status="stopped")
    return RunStatus(status="finished", average_accuracy=run.metrics["average_accuracy"])


def _compute_features(trainer: Trainer, control: Control) -> dict[str, str]:
    """Their time is no part of the run's, or the first method on a backbone would look the slowest."""
    if not trainer.setup.reads_features:
        return {}
    began, computed = time.perf_counter(), trainer.loader.compute_features(control.report)
    return {"features": f"{computed:,} computed in {time.perf_counter() - began:.0f} s" if computed else "kept"}


class _Runner:
    def __init__(self, run: Run, trainer: Trainer, writer: EventWriter, control: Control, seconds: float) -> None:
        self.run, self.trainer, self.writer, self.control = run, trainer, writer, control
        self.origin = time.perf_counter() - seconds
        self.save_at, self.reported_at, self.step_due = -math.inf, self.seconds, 0.0
        self.step_mode = trainer.stepper.status

    @property
    def seconds(self) -> float:
        """Time spent training, scoring and saving, before and after any stops. Waiting does not count."""
        return time.perf_counter() - self.origin

    def train(self, remarks: dict[str, str]) -> bool:
        self.record({"event": "start", **self.trainer.position(), "environment": self.environment() | remarks})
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
            self.record({"event": "environment", **trainer.position(), "environment": {"step": self.step_mode}})
        if control.paused or self.seconds - self.reported_at > max(QUIET_SECONDS, self.seconds / 100):
            for event in trainer.current_events(probe=control.paused):
                self.record(event)
        if control.paused or self.seconds >= self.save_at:
            self.save()
        with devices.released():
            self.wait()
        if control.stopping:
            for event in trainer.current_events(probe=False):
                self.record(event)
            self.save()
        return not control.stopping

    def wait(self) -> None:
        control, began = self.control, time.perf_counter()
        if control.paused:
            self.run.write_status(RunStatus(status="paused"))
            control.wait_while_paused()
            if not control.paused:
                self.run.write_status(RunStatus(status="running"))
        elif control.seconds_per_task:
            plan = self.trainer.plans[self.trainer.finished_plans]
            control.sleep(self.step_due - began)
            # A little slack lets the steps make up for the time that scoring takes.
            self.step_due = max(self.step_due, began - 0.5) + control.seconds_per_task * len(plan.tasks) / plan.steps
        waited = time.perf_counter() - began
        self.origin += waited
        self.save_at -= waited  # slowed runs are saved by the clock on the wall

    def record(self, event: Event) -> None:
        self.reported_at = self.seconds
        event["seconds"] = round(self.reported_at, 3)
        self.writer.append(event)
        if self.control.listener:
            self.control.listener(event)

    def save(self, finished_task: int | None = None) -> None:
        began = self.seconds
        self.writer.sync()  # a state must never be ahead of the events
        state = self.trainer.state_dict() | damage.signature(self.run) | {"seconds": began}
        self.run.checkpoints.save(state, finished_task, self.control.quota.check_disk)
        self.save_at = self.seconds + max(SAVE_INTERVAL, (self.seconds - began) / SAVE_SHARE)

    def environment(self) -> dict[str, Any]:
        setup, config = self.trainer.setup, self.run.config
        granted = {"own_stream": streams.has_own(), "compile": bool(self.trainer.compiler.networks)}
        return {
            "device": setup.device.type,
            "device_name": devices.describe(setup.device),
            "threads": torch.get_num_threads(),
            "precision": setup.precision,
            "step": self.step_mode,
            **{name: "yes" if is_so else "no" for name, is_so in granted.items() if getattr(config, name)},
            "ccl": __version__,
            "torch": str(torch.__version__),
            "python": platform.python_version(),
        }
