"""Claims about a frozen, pretrained backbone."""

from ccl.store.run import Run
from ccl.teaching import specs
from ccl.teaching.claims.asking import Judgement, band, claim, highest
from ccl.teaching.readings import metric


@claim(
    "On frozen DINOv2 features, which will score best?",
    ["SGD", "ER, with 200 stored examples", "SLDA, with none"],
    2,
    "Fixed features cannot drift, so only the head can forget. SLDA's head comes from sums, and sums have no order.",
    [specs.PRETRAINED[method] for method in ("sgd", "er", "slda")],
)
def sums_need_no_buffer(*runs: Run) -> Judgement:
    sgd, er, slda = map(metric, runs)
    return highest(sgd, er, slda), f"SGD scored {sgd:.0f}%, ER {er:.0f}% and SLDA {slda:.0f}%."


@claim(
    "JOINT learned from scratch, on 1,000 images a class. How will the nearest mean of only 5 do on DINOv2?",
    ["Worse", "Better"],
    1,
    "Five images cannot teach what a cat is. The backbone could tell these classes apart before the first task began.",
    [specs.FEW_IMAGES[5], specs.PHOTOGRAPHS["joint"]],
)
def the_backbone_knew_the_classes(*runs: Run) -> Judgement:
    few, joint = map(metric, runs)
    return band(few - joint, 0), f"With 5 images a class NCM scored {few:.0f}%, and JOINT with 1,000 {joint:.0f}%."
