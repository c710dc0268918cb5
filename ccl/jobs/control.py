"""The handle by which another thread pauses, steps, slows or stops a job."""

import threading
from collections.abc import Callable
from typing import TypedDict

from ccl.events import Event
from ccl.jobs.quota import UNLIMITED, Quota

Progress = Callable[[float, float], None]  # takes the work done and the work in all


class Orders(TypedDict):
    """What a control passes on to its twin in another process."""

    paused: bool
    stopping: bool
    seconds_per_task: float
    single_steps: int


class Control:
    def __init__(
        self,
        seconds_per_task: float = 0,
        gpu: int = 0,
        listener: Callable[[Event], object] | None = None,
        quota: Quota = UNLIMITED,
    ) -> None:
        self.seconds_per_task = seconds_per_task  # the least that a task takes, so that a hall can follow it
        self.paused = self.stopping = False
        self.gpu, self.listener, self.quota = gpu, listener, quota
        self.preempted = False  # it was paused, and has had to give its worker to another job
        self.idle = False  # it is waiting to go on, and holds no worker process
        self.on_idle: Callable[[], None] = lambda: None
        self.progress = 0.0  # for work that has no events of its own
        self._single_steps = 0
        self._changed = threading.Condition()

    def pause(self) -> None:
        self.paused = True

    def play(self) -> None:
        with self._changed:
            self.paused, self._single_steps = False, 0
            self._changed.notify_all()

    def step(self) -> None:
        """Let a paused job take one step."""
        with self._changed:
            self._single_steps += self.paused
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self.stopping = True
            self._changed.notify_all()

    def preempt(self, preempted: bool) -> None:
        with self._changed:
            self.preempted = preempted
            self._changed.notify_all()

    @property
    def wants_to_go_on(self) -> bool:
        return not self.paused or self._single_steps > 0

    def hand_over(self) -> Orders:
        """Each single step is handed over once."""
        with self._changed:
            steps, self._single_steps = self._single_steps, 0
            leave = self.stopping or self.preempted
            return Orders(
                paused=self.paused, stopping=leave, seconds_per_task=self.seconds_per_task, single_steps=steps
            )

    def follow(self, orders: Orders) -> None:
        with self._changed:
            self.paused, self.stopping = orders["paused"], orders["stopping"]
            self.seconds_per_task = orders["seconds_per_task"]
            self._single_steps = self._single_steps + orders["single_steps"] if self.paused else 0
            self._changed.notify_all()

    def wait_while_paused(self) -> None:
        self.idle = True
        self.on_idle()
        with self._changed:
            self._changed.wait_for(lambda: self.stopping or (self.wants_to_go_on and not self.preempted))
            self.idle = False
            self._single_steps = max(self._single_steps - 1, 0)

    def sleep(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.stopping, seconds)

    def report(self, done: float, total: float) -> None:
        """A progress callback that ends the work once it is asked to stop."""
        self.progress = min(done / max(total, 1), 1)
        self.check_stop()

    def check_stop(self) -> None:
        if self.stopping:
            raise Stopped


class Stopped(Exception):
    """The work was asked to stop."""
