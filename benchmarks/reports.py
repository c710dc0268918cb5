"""How a report's time grows from 30 runs to 300, a fifth of them JOINT. It fails above 12 times.

python benchmarks/reports.py FOLDER

FOLDER keeps the two stores, so that only the first call trains.
"""

import argparse
import itertools
import os
import subprocess
import sys
from pathlib import Path

import ccl

METHODS, SEEDS = ("sgd", "er", "der", "derpp", "joint"), range(6)
SMALL = {"backbone": "mlp", "device": "cpu", "epochs": 1, "train_per_class": 16, "test_per_class": 10}
MOST_RATIO = 12
# In a process of its own, so that no run is remembered. Imports and fonts are loaded first, or they would flatter.
REPORT = """
import time, ccl
from ccl.export import report
from ccl.export.drawing import FORMATS, Drawing
for kind in FORMATS:
    Drawing("", "", lambda figure: figure.add_subplot()).render(kind)
began = time.process_time()
ended = {name: time.process_time() for name, _ in report.files(ccl.list_runs(), networks=False)}
print(len(ccl.list_runs()), ended["runs.csv"] - began, max(ended.values()) - began)
"""


def measure(store: Path, protocols: int) -> float:
    """Ten times the runs are ten times the protocols, so the table's rows and the figures' panels grow too."""
    os.environ["CCL_HOME"] = str(store)
    for noise, seed, method in itertools.product(range(protocols), SEEDS, METHODS):
        ccl.train(ccl.RunConfig(method=method, seed=seed, label_noise=noise / 100, **SMALL))
    runs, tables, whole = map(float, subprocess.check_output([sys.executable, "-c", REPORT]).split())
    print(f"{runs:.0f} runs: {tables:.2f} s for reading and the tables, {whole:.1f} s with the figures", flush=True)
    return whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    few, many = measure(folder / "30", 1), measure(folder / "300", 10)
    print(f"Ratio: {many / few:.1f}")
    sys.exit(many / few > MOST_RATIO)


if __name__ == "__main__":
    main()
