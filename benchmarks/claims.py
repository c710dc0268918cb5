"""Put every question of the course to several seeds. Runs that are in the store already are reused.

python benchmarks/claims.py
python benchmarks/claims.py --cifar10 cifar10.npz --only memory/4
"""

import argparse
import sys

from app.course import folder
from ccl.data import catalog
from ccl.teaching import recordings
from ccl.teaching.steps import Outcome, Variant


def outcome(variant: Variant, seed: int, photographs: str | None) -> Outcome:
    """Only the runs that the answer reads are trained."""
    read = [label for label in variant.runs if label in variant.judged or f"'{label}'" in variant.block.evidence]
    runs = {label: recordings.train(variant.runs[label], seed, photographs) for label in read}
    return variant.outcome(runs, variant.simulate(seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cifar10", help="a path that holds CIFAR-10, in place of its download")
    parser.add_argument("--only", nargs="+", default=[""], help="only these lessons or steps, such as replay/2")
    options = parser.parse_args()
    held, failed, skipped = list[str](), list[str](), list[str]()
    for step in folder.steps():
        name, variant = f"{step.lesson}/{step.number}", step.opening
        if not variant.question or not name.startswith(tuple(options.only)):
            continue
        print(f"{name}: {variant.question}")
        if not options.cifar10 and not all(catalog.is_ready(spec.dataset) for spec in variant.runs.values()):
            print("  skipped: run `ccl data fetch cifar10`, or give --cifar10")
            skipped.append(name)
            continue
        outcomes = [outcome(variant, seed, options.cifar10) for seed in range(options.seeds)]
        for seed, found in enumerate(outcomes):
            print(f"  seed {seed} {'FAILS' if found.usual else 'holds'}: {found.answer}. {found.evidence}", flush=True)
        (failed if any(found.usual for found in outcomes) else held).append(name)
    print(f"{len(held)} held on all {options.seeds} seeds, {len(failed)} failed, {len(skipped)} skipped.", *failed)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
