"""What the course says will happen. A lesson asks each claim as a question, and answers it from the numbers.

benchmarks/claims.py puts the same questions to several seeds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ccl.store.run import Run
from ccl.teaching import landscape, plane, regression, takes
from ccl.teaching.readings import final, hidden_dip, metric, network_accuracies
from ccl.teaching.takes import Take, on_mlp

Judgement = tuple[int, str]  # the option that came true, and the numbers that show it
NOTICEABLE = 5  # points of accuracy; less than this is called "about the same"


@dataclass(frozen=True)
class Finding:
    answer: str
    evidence: str
    holds: bool


@dataclass(frozen=True)
class Claim:
    name: str
    question: str
    options: tuple[str, ...]
    expected: str
    because: str
    takes: tuple[Take, ...]
    judge: Callable[..., Judgement]

    def check(self, *subjects: object) -> Finding:
        """`subjects` are the runs of the claim's takes or, if it has none, a seed and any settings."""
        option, evidence = self.judge(*subjects)
        return Finding(self.options[option], evidence, self.options[option] == self.expected)


CLAIMS: list[Claim] = []


def claim(
    question: str, options: Sequence[str], expected: int, because: str, on: Sequence[Take] = ()
) -> Callable[[Callable[..., Judgement]], Claim]:
    def declare(judge: Callable[..., Judgement]) -> Claim:
        CLAIMS.append(Claim(judge.__name__, question, tuple(options), options[expected], because, tuple(on), judge))
        return CLAIMS[-1]

    return declare


def _band(value: float, *edges: float) -> int:
    """The option that a value falls under, where rising `edges` part the options."""
    return sum(value > edge for edge in edges)


def _highest(*values: float) -> int:
    return values.index(max(values))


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
    return _band(left, 60, learned - NOTICEABLE), (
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
    return _band(left, 10 * learned), (
        f"The squared error on task 1 went from {learned:.2f} to {left:.2f}. Interleaved, it ended at {mixed:.2f}."
    )


@claim(
    "After all five tasks, how much of the first four will SGD get right?",
    ["Next to nothing", "About half", "Most of it"],
    0,
    "In the last task every label is one of two classes, so the network learns never to answer anything else.",
    [takes.SGD, takes.JOINT],
)
def images_are_forgotten(sgd: Run, joint: Run) -> Judgement:
    kept = metric(sgd, "stability")
    return _band(kept, 15, 70), (
        f"SGD scored {metric(sgd, 'plasticity'):.0f}% on each task when it was new, and {kept:.0f}% on the first four "
        f"at the end. JOINT scored {metric(joint, 'stability'):.0f}% on them."
    )


@claim(
    "In which scenario will SGD end lowest?",
    ["Task-IL", "Domain-IL", "Class-IL"],
    2,
    "Only Class-IL asks for a choice between classes that were never seen together, and no step teaches that.",
    [on_mlp("sgd", scenario) for scenario in takes.SCENARIOS],
)
def class_il_is_hardest(*runs: Run) -> Judgement:
    task, domain, classes = map(metric, runs)
    return _highest(-task, -domain, -classes), (
        f"SGD ended at {task:.0f}% in Task-IL, {domain:.0f}% in Domain-IL and {classes:.0f}% in Class-IL. "
        f"Told each image's task, that Class-IL network scores {metric(runs[2], 'task_il_accuracy'):.0f}%."
    )


@claim(
    "Which will do better in Class-IL: replay (ER, DER++) or regularisation (EWC, SI)?",
    ["Regularisation", "About the same", "Replay"],
    2,
    "Replay puts old and new classes into one step, which is where telling them apart is learned.",
    [on_mlp(method) for method in ("er", "derpp", "ewc", "si")],
)
def class_il_needs_replay(*runs: Run) -> Judgement:
    er, derpp, ewc, si = map(metric, runs)
    return _band((er + derpp - ewc - si) / 2, -NOTICEABLE, NOTICEABLE), (
        f"ER scored {er:.0f}% and DER++ {derpp:.0f}%, against {ewc:.0f}% for EWC and {si:.0f}% for SI."
    )


@claim(
    "Which gains more accuracy: the first 50 stored images, or the next 450?",
    ["The first 50", "The next 450"],
    0,
    "A few images of a class are enough to keep its output in use. More of them only refine its boundary.",
    [takes.BUFFERS[size] for size in (0, 50, 500)],
)
def first_images_matter_most(*runs: Run) -> Judgement:
    none, few, many = map(metric, runs)
    return _highest(few - none, many - few), (
        f"ER scored {none:.0f}% with no buffer, {few:.0f}% with 50 images and {many:.0f}% with 500."
    )


@claim(
    "DGR stores no image. How will it end, compared with SGD?",
    ["Worse", "About the same", "Better"],
    2,
    "A made-up image need not be a good one. It only has to be near enough to its class to stand in for it.",
    [on_mlp("sgd"), on_mlp("dgr")],
)
def generated_images_help(*runs: Run) -> Judgement:
    sgd, dgr = map(metric, runs)
    return _band(dgr - sgd, -NOTICEABLE, NOTICEABLE), f"DGR ended at {dgr:.0f}% and SGD at {sgd:.0f}%."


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
    return _highest(across, up), (
        f"Weight 1 (Fisher {first:.2f}) moved by {across:.2f}, and weight 2 (Fisher {second:.2f}) by {up:.2f}. "
        f"Task 1's loss ended at {held.losses[0]:.2f}, against {free.losses[0]:.2f} without the penalty."
    )


@claim(
    "Where will EWC beat plain SGD by more than 5 points?",
    ["Nowhere", "In Task-IL only", "In Class-IL only", "In both"],
    1,
    "EWC protects what was learned. Telling task 1's classes from task 2's was never learned, so in Class-IL "
    "there is nothing there to protect.",
    [on_mlp(method, scenario) for scenario in ("task", "class") for method in ("sgd", "ewc")],
)
def ewc_needs_the_task(*runs: Run) -> Judgement:
    sgd_told, ewc_told, sgd, ewc = map(metric, runs)
    return (ewc_told - sgd_told > NOTICEABLE) + 2 * (ewc - sgd > NOTICEABLE), (
        f"In Task-IL, EWC scored {ewc_told:.0f}% and SGD {sgd_told:.0f}%. In Class-IL it was {ewc:.0f}% and {sgd:.0f}%."
    )


@claim(
    "How much will Separate Networks and PNN forget?",
    ["Exactly nothing", "A little", "More than 5 points"],
    0,
    "No step of a later task touches a weight that an earlier task reads. XdG's subsets overlap, "
    "so it has no such guarantee.",
    [on_mlp(method, "task") for method in ("sgd", "xdg", "separate", "pnn")],
)
def structure_forgets_nothing(*runs: Run) -> Judgement:
    sgd, xdg, separate, pnn = (metric(run, "forgetting") for run in runs)
    return _band(max(separate, pnn), 0, NOTICEABLE), (
        f"Separate Networks forgot {separate:.1f} points and PNN {pnn:.1f}, XdG {xdg:.1f} and SGD {sgd:.1f}."
    )


@claim(
    "After five tasks, how many weights will PNN have, compared with after one?",
    ["Fewer than five times as many", "Five times as many", "More than five times as many"],
    2,
    "Each new column also needs connections from all the columns before it, so each costs more than the last.",
    [on_mlp("pnn", "task")],
)
def columns_grow_faster_than_tasks(pnn: Run) -> Judgement:
    first, *_, last = (result["parameters"] for result in pnn.history().results.values())
    return _band(last, 5 * first - 1, 5 * first), (
        f"PNN grew from {first:,} weights to {last:,}, which is {last / first:.1f} times as many."
    )


@claim(
    "In the complete CCL, which of the three networks will end most accurate?",
    ["The working model", "The shape learner", "The semantic memory"],
    2,
    "The working model swings towards whatever it saw last. An average over its recent past evens the swings out.",
    [takes.CCL],
)
def semantic_memory_is_best(ccl: Run) -> Judgement:
    working, shape, semantic = network_accuracies(ccl).values()
    return _highest(working, shape, semantic), (
        f"The semantic memory scored {semantic:.1f}% without one gradient step of its own, "
        f"the working model {working:.1f}% and the shape learner {shape:.1f}%."
    )


@claim(
    "What changes when the horizon grows from 0.05 tasks to 0.7?",
    ["Both rise", "Stability rises, plasticity falls", "Plasticity rises, stability falls", "Both fall"],
    1,
    "A longer average holds more of the old tasks, and takes longer to let a new one in.",
    [takes.HORIZONS[0.05], takes.HORIZONS[0.7]],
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
    [takes.SGD, takes.ER, takes.CCL],
)
def slow_memory_is_fairest(*runs: Run) -> Judgement:
    sgd, er, ccl = shares = [(final(run)["task_probabilities"] or [0])[-1] for run in runs]
    fair = 1 / len(runs[0].manifest.tasks)
    return _highest(*(-abs(share - fair) for share in shares)), (
        f"The last task got {sgd:.0%} of SGD's answers, {er:.0%} of ER's and {ccl:.0%} of CCL's."
    )


@claim(
    "On photographs, how much of the gap from SGD up to JOINT will ER close with 200 stored images?",
    ["Next to none", "Some, but under two thirds", "Most of it"],
    1,
    "Twenty photographs show far less of a class than twenty garments do, and the network soon knows them by heart.",
    [takes.PHOTOGRAPHS[method] for method in ("sgd", "er", "joint")],
)
def photographs_are_harder(*runs: Run) -> Judgement:
    sgd, er, joint = map(metric, runs)
    closed = (er - sgd) / (joint - sgd)
    return _band(closed, 0.1, 2 / 3), (
        f"SGD scored {sgd:.0f}%, ER {er:.0f}% and JOINT {joint:.0f}%, so ER closed {closed:.0%} of the gap."
    )


@claim(
    "The tint gives away 95% of training images, and no test image. Which network will test best?",
    ["ER, on the images", "CCL's shape learner, on their edges", "CCL's semantic memory, on the images"],
    1,
    "The tints are equally bright, so they leave no trace in the edges. A network cannot lean on a cue "
    "that it never sees.",
    takes.TINTS[0.95],
)
def edges_ignore_the_shortcut(er: Run, ccl: Run) -> Judgement:
    plain, networks = metric(er), network_accuracies(ccl)
    return _highest(plain, networks["shape"], networks["semantic"]), (
        f"The shape learner scored {networks['shape']:.0f}% and ER {plain:.0f}%. The semantic memory, which gives "
        f"CCL's answers and does see the colour, scored {networks['semantic']:.0f}%."
    )


@claim(
    "Judged by plasticity alone, how will SGD compare with ER?",
    ["Worse", "As good or better"],
    1,
    "Plasticity reads only the diagonal, and forgetting happens below it. One metric alone can flatter any method.",
    [on_mlp("sgd"), on_mlp("er")],
)
def one_metric_misleads(*runs: Run) -> Judgement:
    sgd, er = (metric(run, "plasticity") for run in runs)
    return _band(sgd - er, -1), (
        f"SGD's plasticity was {sgd:.0f}% and ER's {er:.0f}%, "
        f"though their average accuracies were {metric(runs[0]):.0f}% and {metric(runs[1]):.0f}%."
    )


@claim(
    "The dots are all that a heatmap shows. What does ER do between them?",
    ["It stays about level with them", "It dips well below both"],
    1,
    "At a switch the new images have a large loss and the replayed ones next to none, so at first "
    "the new task steers alone.",
    [takes.ER],
)
def accuracy_dips_after_a_switch(er: Run) -> Judgement:
    dip = hidden_dip(er.history())
    return _band(dip, NOTICEABLE), (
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
    return _band(flops, 1.5, 3), (
        f"CCL spent {flops:.1f} times SGD's operations and kept {weights:.0f} times its weights, "
        f"for {metric(ccl):.0f}% against {metric(sgd):.0f}%."
    )
