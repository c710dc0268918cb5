"""A class of 30 on one hosted app, over loopback. The visitors share the cores with it. Needs Linux.

python benchmarks/load.py
python benchmarks/load.py --minutes 20
"""

import argparse
import asyncio
import itertools
import random
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median, quantiles

from server import serving
from simulated_visitor import Tab

import ccl

VISITORS, PRESSING_SECONDS = 30, 3  # a class does not press in the same instant
VIEWS = ("curves", "heatmap", "curves", "recency", "shape", "curves", "corruption", "buffer", "losses", "curves")
MOST_DELAY, LEAST_SPEED, MOST_GIGABYTES = 0.5, 0.6, 3
seeds = itertools.count(100)


async def start(tab: Tab, seed: int, view: str = "curves") -> None:
    await tab.open("train", methods="ccl", seed=seed, view=view, slow="false")
    await tab.press("start")


def speed(used: Sequence[int]) -> float:
    """Steps a second of the runs with these seeds, each of which trained beside another."""
    runs = [run for run in ccl.list_runs() if run.config.seed in used]
    assert [run.status for run in runs] == ["finished"] * len(used)
    return fmean(run.manifest.steps / run.history().seconds for run in runs)


async def unwatched(tab: Tab) -> float:
    used = [next(seeds) for _ in range(4)]
    for seed in used:
        await start(tab, seed)
    while any(run.status != "finished" for run in ccl.list_runs()):
        await asyncio.sleep(2)
    return speed(used)


async def one_lesson(tabs: Sequence[Tab]) -> int:
    async def student(tab: Tab) -> None:
        await tab.open("course", lesson="replay", step=2, guess=0, method="er")
        await tab.press("live")
        await tab.watch()

    await asyncio.gather(*map(student, tabs))
    return sum(run.config.method == "er" for run in ccl.list_runs())


async def one_round(tabs: Sequence[Tab], different: int) -> tuple[float, bool]:
    """Everyone asks for one of `different` runs and watches it. Gives the speed, and whether the order was fair."""
    used = [next(seeds) for _ in range(different)]

    async def student(seat: int, tab: Tab) -> None:
        await asyncio.sleep(random.uniform(0, PRESSING_SECONDS))
        await start(tab, used[seat % different], VIEWS[seat % len(VIEWS)])
        await tab.watch()

    await asyncio.gather(*itertools.starmap(student, enumerate(tabs)))
    asked = [run for run in reversed(ccl.list_runs()) if run.config.seed in used]
    ended = sorted(asked, key=lambda run: run.events_file.stat().st_mtime)
    return speed(used), all(abs(ended.index(run) - place) <= 1 for place, run in enumerate(asked))  # two train at once


def gigabytes(server: int, field: str = "VmRSS") -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{server}/status").read_text())[0]) * 1024 / 1e9


async def hold_class(port: int, server: int, minutes: float) -> bool:
    tabs = [Tab() for _ in range(VISITORS)]
    for tab in tabs:
        await tab.connect(port)
    trainings = await one_lesson(tabs)
    alone = await unwatched(tabs[0])
    print(f"One lesson, {VISITORS} times: {trainings} training. Unwatched: {alone:.0f} steps a second for each run.\n")
    print(
        "| Minute | Different runs | Updates | Median delay | 95% within | Speed kept | Fair | GB |\n"
        + "|---" * 8
        + "|"
    )
    began, passed = time.monotonic(), trainings == 1
    while True:
        for different in (2, VISITORS):
            for tab in tabs:
                tab.delays.clear()
            watched, fair = await one_round(tabs, different)
            delays = [delay for tab in tabs for delay in tab.delays]
            slow, minute = quantiles(delays, n=20)[-1], (time.monotonic() - began) / 60
            print(
                f"| {minute:.1f} | {different} | {len(delays)} | {median(delays):.2f} s | {slow:.2f} s "
                f"| {watched / alone:.0%} | {fair} | {gigabytes(server):.2f} |",
                flush=True,
            )
            passed &= slow <= MOST_DELAY and watched / alone >= LEAST_SPEED and fair
        if minute >= minutes:
            print(f"\nPeak memory: {gigabytes(server, 'VmHWM'):.2f} GB")
            return passed and gigabytes(server, "VmHWM") < MOST_GIGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=0, help="repeat the rounds for this long")
    minutes = parser.parse_args().minutes
    with serving("--hosted") as (port, server):
        passed = asyncio.run(asyncio.wait_for(hold_class(port, server, minutes), 60 * (minutes + 15)))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
