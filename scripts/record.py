"""Bring the built-in course's recordings up to date. Only those whose settings, data or method changed are trained.

python scripts/record.py
python scripts/record.py --cifar10 cifar10.npz
"""

import argparse
import shutil
import sys

from app.course import folder, stored
from app.course.authoring import Check
from app.watch import race
from ccl.teaching.recordings import RecordingSpec


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cifar10", help="a path that holds CIFAR-10, in place of its download")
    check = Check(folder.BUILT_IN, print, parser.parse_args().cifar10)
    if check.mistakes:
        sys.exit("\n".join(check.mistakes))
    for run in race.recorded():  # for the site's Sobel view and corruption sliders
        check.bring_up_to_date(RecordingSpec.of(folder.BUILT_IN, method=run.config.method), stored.ANSWERS)
    for path in check.target.iterdir():
        if path.name not in check.recorded:
            shutil.rmtree(path)
            print(f"Dropped {path.name}.")
    size = sum(path.stat().st_size for path in check.target.glob("*/*"))
    print(f"{len(check.recorded)} recordings, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
