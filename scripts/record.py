"""Bring the course's recordings up to date. Only those whose settings, data or method changed are trained.

python scripts/record.py
python scripts/record.py --cifar10 cifar10.npz
"""

import argparse
import shutil
from pathlib import Path

from ccl.teaching import recordings, specs

FOLDER = Path(__file__).resolve().parent.parent / "assets" / "recordings"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cifar10", help="a path that holds CIFAR-10, in place of its download")
    parser.add_argument("--only", default="", help="only the recordings whose names contain this")
    options = parser.parse_args()
    for path in recordings.unused(FOLDER, specs.ALL):
        shutil.rmtree(path)
        print(f"dropped {path.name}")
    for spec in specs.ALL:
        if options.only not in spec.name or not (reason := recordings.staleness(FOLDER, spec)):
            continue
        if recordings.can_train(spec, options.cifar10):
            print(f"recording {spec.name}: {reason}", flush=True)
            recordings.record(FOLDER, spec, options.cifar10)
        else:
            print(f"skipped {spec.name} ({reason}): run `ccl data fetch cifar10`, or give --cifar10")
    size = sum(path.stat().st_size for path in FOLDER.glob("*/*"))
    print(f"{len(list(FOLDER.iterdir()))} recordings, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
