"""Claims about metrics and costs."""

from ccl.store.run import Run
from ccl.teaching import specs
from ccl.teaching.claims.asking import NOTICEABLE, Judgement, band, claim
from ccl.teaching.readings import hidden_dip, memory_bytes, metric
from ccl.teaching.specs import on_mlp


@claim(
    "Judged by plasticity alone, how will SGD compare with ER?",
    ["Worse", "As good or better"],
    1,
    "Plasticity reads only the diagonal, and forgetting happens below it. One metric alone can flatter any method.",
    [on_mlp("sgd"), on_mlp("er")],
)
def one_metric_misleads(*runs: Run) -> Judgement:
    sgd, er = (metric(run, "plasticity") for run in runs)
    return band(sgd - er, -1), (
        f"SGD's plasticity was {sgd:.0f}% and ER's {er:.0f}%, "
        f"though their average accuracies were {metric(runs[0]):.0f}% and {metric(runs[1]):.0f}%."
    )


@claim(
    "The dots are all that a heatmap shows. What does ER do between them?",
    ["It stays about level with them", "It dips well below both"],
    1,
    "At a switch the new images have a large loss and the replayed ones next to none, so at first "
    "the new task steers alone.",
    [specs.ER],
)
def accuracy_dips_after_a_switch(er: Run) -> Judgement:
    dip = hidden_dip(er.history())
    return band(dip, NOTICEABLE), (
        f"On average, the earlier tasks sank {dip:.0f} points below the lower of the two dots around a task."
    )


@claim(
    "How much arithmetic will CCL spend, compared with SGD?",
    ["About the same", "About twice as much", "Over three times as much"],
    2,
    "Replay doubles each batch, the shape learner doubles the networks trained, and the semantic memory adds a pass.",
    [on_mlp("sgd"), on_mlp("ccl")],
)
def remembering_costs_compute(sgd: Run, ccl: Run) -> Judgement:
    flops, weights = (metric(ccl, name) / metric(sgd, name) for name in ("flops", "parameters"))
    return band(flops, 1.5, 3), (
        f"CCL spent {flops:.1f} times SGD's operations and kept {weights:.0f} times its weights, "
        f"for {metric(ccl):.0f}% against {metric(sgd):.0f}%."
    )


@claim(
    "ER stores 50 images, and DGR none. Which needs more memory?",
    ["ER", "About the same", "DGR"],
    2,
    "Images are cheap beside weights. DGR holds a generator, its optimiser, and yesterday's copy of both networks.",
    [on_mlp("er"), on_mlp("dgr")],
)
def generators_outweigh_images(er: Run, dgr: Run) -> Judgement:
    return band(memory_bytes(dgr) / memory_bytes(er), 1 / 1.5, 1.5), (
        f"ER held {memory_bytes(er) / 1e6:.1f} MB for {metric(er):.0f}% in Class-IL, and DGR "
        f"{memory_bytes(dgr) / 1e6:.1f} MB for {metric(dgr):.0f}%."
    )
