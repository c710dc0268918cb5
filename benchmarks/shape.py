"""The figures on shape in docs/results.md.

python benchmarks/shape.py reliance
python benchmarks/shape.py backbones --photos imagenet-sample-images

The first needs `ccl data fetch cifar10`, and the second `ccl data fetch cue-conflict`. Its photos are ImageNet's, each
named by its WordNet id, as in github.com/EliSchwartz/imagenet-sample-images.
"""

import argparse
import shutil
from collections import Counter
from pathlib import Path

import ccl
from ccl.analysis.statistics import Paired, Spread
from ccl.data import cue_conflict
from ccl.data.public import stimuli
from ccl.export.shape_report import bias_table
from ccl.inspection import observers, reliance, shape_bias
from ccl.inspection.snapshot import final_snapshot
from ccl.paths import home
from ccl.vision.suppression import CUES

SEEDS, TEST_IMAGES = 5, 2000
BACKBONES, SIDE, LEAST_PHOTOS = ("resnet18-imagenet", "resnet50-imagenet", "dinov2-small"), 168, 4


def ccl_against_er() -> None:
    ends: dict[str, list[reliance.Reliance]] = {}
    for method in ("ccl", "er"):
        runs = [ccl.train(ccl.RunConfig(dataset="cifar10", method=method, seed=n, threads=1)) for n in range(SEEDS)]
        ends[method] = [reliance.measure(run, TEST_IMAGES, networks=[run.manifest.predictor])[-1] for run in runs]
        print(method, {view: Spread.of(one.accuracy[view] for one in ends[method]).show() for view in reliance.VIEWS})
    for cue in CUES:
        # Above chance too, since a network with more accuracy has more to lose.
        for title, chance in (("its accuracy", 0), ("its lead over chance", 10)):
            lost = [
                [100 * one.loss(cue) * (clean := one.accuracy["clean"]) / (clean - chance) for one in found]
                for found in ends.values()
            ]
            paired, (low, high) = Paired.of(*lost), Paired.of(*lost).interval
            means = " against ".join(Spread.of(values).show() for values in lost)
            print(f"Without {cue}, lost % of {title}: {means}, {paired.difference:+.1f} ({low:+.1f} to {high:+.1f})")


def backbones(photos: Path) -> None:
    """DINOv2 has no ImageNet head, so all three get the same one: SLDA on the same few photos."""
    files, folder = sorted(photos.glob("n*.JPEG")), home() / "shape-photos"
    categories = cue_conflict.categories_of([file.name for file in files])
    counts = Counter(filter(None, categories))
    for file, name in zip(files, categories, strict=True):
        if counts[name] >= LEAST_PHOTOS:
            (folder / name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / name)
    for backbone in BACKBONES:
        settings = {"method": "slda", "backbone": backbone, "image_size": SIDE, "fit": "crop", "precision": "fp32"}
        run = ccl.train(ccl.RunConfig(dataset=str(folder), tasks=1, threads=1, **settings))
        (observer,) = observers.of_run(final_snapshot(run))
        result = shape_bias.measure(observer, cue_conflict.read(stimuli.folder()), threads=1)
        print(backbone, final_snapshot(run).method.setup.task_sizes, *bias_table([result]).texts()[0], flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["reliance", "backbones"])
    parser.add_argument("--photos", type=Path, default=Path("imagenet-sample-images"))
    asked = parser.parse_args()
    ccl_against_er() if asked.part == "reliance" else backbones(asked.photos)
