"""The figures on shape in docs/results.md.

python benchmarks/shape.py reliance
python benchmarks/shape.py backbones --photos imagenet-sample-images

The first needs `ccl data fetch cifar10`, and the second `ccl data fetch cue-conflict`. Its photos are ImageNet's, each
named by its WordNet id, as in github.com/EliSchwartz/imagenet-sample-images.
"""

import argparse
import random
import shutil
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import ccl
from ccl.analysis.statistics import Paired, Spread
from ccl.data import cue_conflict
from ccl.data.public import stimuli
from ccl.inspection import observers, reliance, shape_bias
from ccl.inspection.snapshot import final_snapshot
from ccl.paths import home
from ccl.vision.suppression import CUES

SEEDS, TEST_IMAGES = 5, 2000
BACKBONES = ("resnet18-imagenet", "resnet50-imagenet", "dinov2-small")
PHOTOS = 4  # of a class, one of them for the run's own test
COLUMNS = ("conflicts", "shape", "texture", "shape_bias", "edge_accuracy", "silhouette_accuracy")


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


def backbones(photos: Path, side: int) -> None:
    """DINOv2 has no ImageNet head, so all three get the same one: SLDA on the same few photos, drawn anew by each seed.

    Every class has as many, or the head would answer with the largest, which pulls any bias towards 50.
    """
    files, by_class = sorted(photos.glob("n*.JPEG")), defaultdict(list)
    for file, name in zip(files, cue_conflict.categories_of([file.name for file in files]), strict=True):
        by_class[name].append(file)
    folders = [home() / "shape-photos" / str(seed) for seed in range(SEEDS)]
    for seed, folder in enumerate(folders):
        for name in filter(lambda name: name and len(by_class[name]) >= PHOTOS, by_class):
            for place, file in enumerate(random.Random(seed).sample(by_class[name], PHOTOS)):
                (part := folder / ("train" if place else "test") / name).mkdir(parents=True, exist_ok=True)
                shutil.copy(file, part)
    settings = {"method": "slda", "tasks": 1, "image_size": side, "fit": "crop", "precision": "fp32", "threads": 1}
    shown, biases = cue_conflict.read(stimuli.folder()), {}
    for backbone in BACKBONES:
        runs = [ccl.train(ccl.RunConfig(dataset=str(folder), backbone=backbone, **settings)) for folder in folders]
        found = [shape_bias.measure(observers.of_run(final_snapshot(run))[0], shown, threads=1) for run in runs]
        rows = [one.as_json() for one in found]
        print(backbone, {key: Spread.of(row[key] for row in rows).show() for key in COLUMNS}, flush=True)
        biases[backbone] = [row["shape_bias"] for row in rows]
    for first, second in combinations(BACKBONES, 2):
        paired = Paired.of(biases[second], biases[first])
        print("{} minus {}: {:+.1f} ({:+.1f} to {:+.1f})".format(second, first, paired.difference, *paired.interval))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["reliance", "backbones"])
    parser.add_argument("--photos", type=Path, default=Path("imagenet-sample-images"))
    parser.add_argument("--side", type=int, default=224)
    asked = parser.parse_args()
    ccl_against_er() if asked.part == "reliance" else backbones(asked.photos, asked.side)
