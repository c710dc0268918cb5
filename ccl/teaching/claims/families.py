"""Claims about forgetting on real images, the scenarios and the three families of methods."""

from statistics import fmean

from ccl.store.run import Run
from ccl.teaching import specs
from ccl.teaching.claims.asking import NOTICEABLE, Judgement, band, claim, highest
from ccl.teaching.readings import metric
from ccl.teaching.specs import on_mlp


@claim(
    "After all five tasks, how much of the first four will SGD get right?",
    ["Next to nothing", "About half", "Most of it"],
    0,
    "In the last task every label is one of two classes, so the network learns never to answer anything else.",
    [specs.SGD, specs.JOINT],
)
def images_are_forgotten(sgd: Run, joint: Run) -> Judgement:
    kept = metric(sgd, "stability")
    return band(kept, 15, 70), (
        f"SGD scored {metric(sgd, 'plasticity'):.0f}% on each task when it was new, and {kept:.0f}% on the first four "
        f"at the end. JOINT scored {metric(joint, 'stability'):.0f}% on them."
    )


@claim(
    "In which scenario will SGD end lowest?",
    ["Task-IL", "Domain-IL", "Class-IL"],
    2,
    "Only Class-IL asks for a choice between classes that were never seen together, and no step teaches that.",
    [on_mlp("sgd", scenario) for scenario in specs.SCENARIOS],
)
def class_il_is_hardest(*runs: Run) -> Judgement:
    task, domain, classes = map(metric, runs)
    return highest(-task, -domain, -classes), (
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
    return band((er + derpp - ewc - si) / 2, -NOTICEABLE, NOTICEABLE), (
        f"ER scored {er:.0f}% and DER++ {derpp:.0f}%, against {ewc:.0f}% for EWC and {si:.0f}% for SI."
    )


@claim(
    "Which gains more accuracy: the first 50 stored images, or the next 450?",
    ["The first 50", "The next 450"],
    0,
    "A few images of a class are enough to keep its output in use. More of them only refine its boundary.",
    [specs.BUFFERS[size] for size in (0, 50, 500)],
)
def first_images_matter_most(*runs: Run) -> Judgement:
    none, few, many = map(metric, runs)
    return highest(few - none, many - few), (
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
    return band(dgr - sgd, -NOTICEABLE, NOTICEABLE), f"DGR ended at {dgr:.0f}% and SGD at {sgd:.0f}%."


@claim(
    "All three keep 50 images, and only use them to correct a step. Which will end highest?",
    ["A-GEM", "GEM", "GEM without its margin"],
    1,
    "A bare correction only tries not to harm the old tasks, and never wins back what they have lost. The margin "
    "adds some of their gradients to the step, which is rehearsal.",
    [on_mlp("agem"), on_mlp("gem"), specs.BARE_GEM],
)
def the_margin_rehearses(*runs: Run) -> Judgement:
    agem, gem, bare = map(metric, runs)
    evidence = f"A-GEM ended at {agem:.0f}% and GEM at {gem:.0f}%, or at {bare:.0f}% without its margin."
    return highest(agem, gem, bare), evidence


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
    "Which of EWC's weights will move further in a new task: the most important quarter, or the rest?",
    ["The most important quarter", "The rest"],
    1,
    "The stiffest springs hardly stretch, so the new task is learned with the weights that the old ones can spare.",
    [on_mlp("ewc", "task")],
)
def important_weights_stay(ewc: Run) -> Judgement:
    last = {event["task"]: event["report"] for event in ewc.history().mechanisms}
    moves = [report["distance"] for report in last.values() if report["kind"] == "importance"]
    held = fmean(fmean(task[-len(task) // 4 :]) for task in moves)
    spare = fmean(fmean(task[: -len(task) // 4]) for task in moves)
    evidence = f"In a task, the most important quarter moved by {held:.2g} and the rest by {spare:.2g}."
    return highest(held, spare), evidence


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
    return band(max(separate, pnn), 0, NOTICEABLE), (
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
    return band(last, 5 * first - 1, 5 * first), (
        f"PNN grew from {first:,} weights to {last:,}, which is {last / first:.1f} times as many."
    )


@claim(
    "PackNet forgets nothing. Will the last task get as many weights of its own as the first?",
    ["Far fewer", "About as many", "Far more"],
    0,
    "Each task keeps a share of what is still free, so a network of fixed size fills up. Later tasks get by on "
    "borrowing what the earlier ones have frozen.",
    [on_mlp("packnet", "task"), on_mlp("pathnet", "task")],
)
def free_weights_run_out(packnet: Run, pathnet: Run) -> Judgement:
    report = packnet.history().mechanisms[-1]["report"]
    assert report["kind"] == "ownership"
    first, *_, last = report["owned"]
    return band(last / first, 0.5, 2), (
        f"Task 1 kept {first:.0%} of the weights and the last task {last:.1%}. PackNet forgot "
        f"{metric(packnet, 'forgetting'):.1f} points, and PathNet {metric(pathnet, 'forgetting'):.1f}."
    )
