"""A learner that goes on without its old photos: python benchmarks/learning.py Sign-Language-Digits-Dataset/Dataset

It trains on four classes, deletes their folder, learns two more, and labels unseen photos of all six. The photos are
those of github.com/ardamavi/Sign-Language-Digits-Dataset, or any folder with one folder for each class.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import ccl
from ccl.analysis.statistics import Spread

SEEDS, FIRST, CLASSES, HELD_OUT, LEAST_LEAD = 3, 4, 6, 30, 25


def photos(name: Path) -> dict[str, list[Path]]:
    """By name, so that photos taken one after another stay together."""
    files = sorted(name.iterdir())
    return {"train": files[: -2 * HELD_OUT], "test": files[-2 * HELD_OUT : -HELD_OUT], "unseen": files[-HELD_OUT:]}


def copied(classes: Sequence[Path], folder: Path) -> str:
    for name in classes:
        for part in ("train", "test"):
            (place := folder / part / name.name).mkdir(parents=True, exist_ok=True)
            for file in photos(name)[part]:
                shutil.copy(file, place)
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    classes = sorted(filter(Path.is_dir, parser.parse_args().photos.iterdir()))[:CLASSES]
    unseen = [file for name in classes for file in photos(name)["unseen"]]
    truth, old, means = [file.parent.name for file in unseen], FIRST * HELD_OUT, {}
    print("| Method | The first four | The two new | All six |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        later, whole = copied(classes[FIRST:], Path(scratch, "later")), copied(classes, Path(scratch, "whole"))
        for method in ("sgd", "ccl", "slda"):
            first = copied(classes[:FIRST], Path(scratch, "first"))
            runs = [ccl.train(ccl.RunConfig(dataset=first, method=method, seed=n, threads=1)) for n in range(SEEDS)]
            shutil.rmtree(first)
            labels = [ccl.learn(run, later).predict(unseen).label for run in runs]
            hits = [100 * (one == truth) for one in labels]
            cells = [
                Spread.of(one[part].mean() for one in hits) for part in (slice(old), slice(old, None), slice(None))
            ]
            print(f"| {method} | {' | '.join(cell.show() for cell in cells)} |", flush=True)
            means[method] = fmean(one.mean() for one in hits)
        runs = [ccl.train(ccl.RunConfig(dataset=whole, method="slda", seed=n, threads=1)) for n in range(SEEDS)]
    differing = sum((run.predict(unseen).label != one).sum() for run, one in zip(runs, labels, strict=True))
    print(f"SLDA with all six from the start: {differing} of {SEEDS * len(unseen)} labels differ.")
    sys.exit(bool(differing or means["ccl"] - means["sgd"] < LEAST_LEAD))


if __name__ == "__main__":
    main()
