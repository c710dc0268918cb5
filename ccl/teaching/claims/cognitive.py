"""Claims about CCL's memories and its shape learner."""

from ccl.store.run import Run
from ccl.teaching import specs
from ccl.teaching.claims.asking import Judgement, band, claim, highest
from ccl.teaching.readings import final, metric, network_accuracies


@claim(
    "In the complete CCL, which of the three networks will end most accurate?",
    ["The working model", "The shape learner", "The semantic memory"],
    2,
    "The working model swings towards whatever it saw last. An average over its recent past evens the swings out.",
    [specs.CCL],
)
def semantic_memory_is_best(ccl: Run) -> Judgement:
    working, shape, semantic = network_accuracies(ccl).values()
    return highest(working, shape, semantic), (
        f"The semantic memory scored {semantic:.1f}% without one gradient step of its own, "
        f"the working model {working:.1f}% and the shape learner {shape:.1f}%."
    )


@claim(
    "What changes when the horizon grows from 0.05 tasks to 0.7?",
    ["Both rise", "Stability rises, plasticity falls", "Plasticity rises, stability falls", "Both fall"],
    1,
    "A longer average holds more of the old tasks, and takes longer to let a new one in.",
    [specs.HORIZONS[0.05], specs.HORIZONS[0.7]],
)
def horizon_trades_plasticity(*runs: Run) -> Judgement:
    (quick, slow), (fickle, steady) = ([metric(run, name) for run in runs] for name in ("plasticity", "stability"))
    return (slow <= quick) + 2 * (steady <= fickle), (
        f"Plasticity went from {quick:.0f}% to {slow:.0f}%, and stability from {fickle:.0f}% to {steady:.0f}%."
    )


@claim(
    "A fair network gives the last task a fifth of its answers. Which will come closest?",
    ["SGD", "ER", "CCL"],
    2,
    "Even with replay, the newest classes fill most of every batch. The semantic memory reaches back to "
    "before they came.",
    [specs.SGD, specs.ER, specs.CCL],
)
def slow_memory_is_fairest(*runs: Run) -> Judgement:
    sgd, er, ccl = shares = [(final(run)["task_probabilities"] or [0])[-1] for run in runs]
    fair = 1 / len(runs[0].manifest.tasks)
    return highest(*(-abs(share - fair) for share in shares)), (
        f"The last task got {sgd:.0%} of SGD's answers, {er:.0%} of ER's and {ccl:.0%} of CCL's."
    )


@claim(
    "On photographs, how much of the gap from SGD up to JOINT will ER close with 200 stored images?",
    ["Next to none", "Some, but under two thirds", "Most of it"],
    1,
    "Twenty photographs show far less of a class than twenty garments do, and the network soon knows them by heart.",
    [specs.PHOTOGRAPHS[method] for method in ("sgd", "er", "joint")],
)
def photographs_are_harder(*runs: Run) -> Judgement:
    sgd, er, joint = map(metric, runs)
    closed = (er - sgd) / (joint - sgd)
    return band(closed, 0.1, 2 / 3), (
        f"SGD scored {sgd:.0f}%, ER {er:.0f}% and JOINT {joint:.0f}%, so ER closed {closed:.0%} of the gap."
    )


@claim(
    "The tint gives away 95% of training images, and no test image. Which network will test best?",
    ["ER, on the images", "CCL's shape learner, on their edges", "CCL's semantic memory, on the images"],
    1,
    "The tints are equally bright, so they leave no trace in the edges. A network cannot lean on a cue "
    "that it never sees.",
    specs.TINTS[0.95],
)
def edges_ignore_the_shortcut(er: Run, ccl: Run) -> Judgement:
    plain, networks = metric(er), network_accuracies(ccl)
    return highest(plain, networks["shape"], networks["semantic"]), (
        f"The shape learner scored {networks['shape']:.0f}% and ER {plain:.0f}%. The semantic memory, which gives "
        f"CCL's answers and does see the colour, scored {networks['semantic']:.0f}%."
    )
