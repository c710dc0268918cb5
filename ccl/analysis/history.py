"""A run's events, sorted into what has happened so far."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ccl.events import Evaluation, Event, Loss, Measure, Mechanism, Position, Probe, Result

Matrix = list[list[float | None]]


@dataclass
class History:
    task_count: int
    step: int = 0
    seconds: float = 0.0
    task: int = 0  # the one being trained, or the last
    environment: dict[str, Any] = field(default_factory=dict)
    untrained: list[float | None] | None = None
    losses: list[Loss] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    mechanisms: list[Mechanism] = field(default_factory=list)
    results: dict[int, Result] = field(default_factory=dict)  # by the task after which they were measured

    @staticmethod
    def of(events: Iterable[Event], task_count: int) -> "History":
        kept: list[Event] = []
        for event in events:
            if event["event"] == "start":  # a resumed run repeats whatever came after its checkpoint
                kept = [earlier for earlier in kept if earlier["step"] <= event["step"]]
            kept.append(event)

        history = History(task_count)
        for event in {(event["event"], event["task"], event["step"]): event for event in kept}.values():
            match event["event"]:
                case "start" | "environment":
                    history.environment |= event["environment"]
                case "untrained":
                    history.untrained = event["accuracy"]
                case "loss":
                    history.losses.append(event)
                case "probe":
                    history.probes.append(event)
                case "evaluation":
                    history.evaluations.append(event)
                case "mechanism":
                    history.mechanisms.append(event)
                case "task":
                    history.results[event["task"]] = event
        if kept:
            history.step, history.seconds, history.task = kept[-1]["step"], kept[-1]["seconds"], kept[-1]["task"]
        return history

    def until(self, step: int, task: int) -> "History":
        """What was known at `step`, which belongs to `task`."""

        def known(event: Position) -> bool:
            return (event["task"], event["step"]) <= (task, step)

        losses, probes = list(filter(known, self.losses)), list(filter(known, self.probes))
        results = {done: result for done, result in self.results.items() if known(result)}
        mechanisms = list(filter(known, self.mechanisms))
        earlier = replace(self, step=step, task=task, losses=losses, probes=probes, results=results)
        return replace(earlier, mechanisms=mechanisms, evaluations=list(filter(known, self.evaluations)))

    def angles(self) -> dict[int, int]:
        """By step, the degrees between the new gradient and the remembered one, for a method that reports them."""
        reports = (event["report"] for event in self.mechanisms if event["report"]["kind"] == "angles")
        return {step: angle for one in reports for step, angle in zip(one["steps"], one["degrees"], strict=False)}

    @property
    def final(self) -> Result | None:
        return self.results.get(self.task_count - 1)

    def matrix(self, network: str, measure: Measure = "accuracy") -> Matrix:
        """Row i holds the accuracy on each task after task i, with None for what was not measured."""
        rows = []
        for task in range(self.task_count):
            measured = (self.results[task]["networks"][network][measure] or []) if task in self.results else []
            rows.append([*measured, *[None] * (self.task_count - len(measured))])
        return rows
