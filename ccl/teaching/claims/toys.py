"""Claims about the small experiments, which are computed on the spot."""

from statistics import fmean

from ccl.teaching import landscape, plane, regression
from ccl.teaching.claims.asking import NOTICEABLE, Judgement, band, claim, highest


@claim(
    "Task 1 is learned. How well will it be known after tasks 2 and 3?",
    ["No better than guessing", "Somewhat worse", "As well as now"],
    0,
    "Each step moves the boundary everywhere, and only the points in the batch have a say in where it goes.",
)
def plane_forgets(seed: int, units: int = 16) -> Judgement:
    result = plane.experiment(seed, units)
    learned, left = (result.accuracy(result.sequential[frame])[0] for frame in (plane.FRAMES_PER_TASK, -1))
    mixed = fmean(result.accuracy(result.interleaved[-1]))
    return band(left, 60, learned - NOTICEABLE), (
        f"Task 1 went from {learned:.0f}% to {left:.0f}%, where guessing gives 50%. "
        f"With the tasks interleaved, the same network reached {mixed:.0f}% on all three."
    )


@claim(
    "The line now fits task 1. Will it still, once it has been trained on task 2?",
    ["Yes", "No"],
    1,
    "Both tasks need the same two weights. Descent takes the shortest way to a line through task 2, "
    "which is not the line through both.",
)
def line_forgets(seed: int, second_centre: float = 0.0) -> Judgement:
    result = regression.experiment(seed, second_centre)
    learned, left = (result.errors(result.sequential[frame])[0] for frame in (regression.FRAMES_PER_TASK, -1))
    mixed = result.errors(result.interleaved[-1])[0]
    return band(left, 10 * learned), (
        f"The squared error on task 1 went from {learned:.2f} to {left:.2f}. Interleaved, it ended at {mixed:.2f}."
    )


@claim(
    "With λ = 1, which weight will move further while task 2 is learned?",
    ["Weight 1 (across)", "Weight 2 (up)"],
    1,
    "EWC holds each weight as firmly as its Fisher information says, so task 2 is solved along task 1's valley.",
)
def ewc_moves_the_idle_weight(seed: int) -> Judgement:
    free, held = landscape.experiment(seed, 0.0), landscape.experiment(seed, 1.0)
    across, up = abs(held.path[-1] - held.path[0]).tolist()
    first, second = held.first.fisher
    return highest(across, up), (
        f"Weight 1 (Fisher {first:.2f}) moved by {across:.2f}, and weight 2 (Fisher {second:.2f}) by {up:.2f}. "
        f"Task 1's loss ended at {held.losses[0]:.2f}, against {free.losses[0]:.2f} without the penalty."
    )
