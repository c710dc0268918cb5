"""A class on one hosted app, over loopback. The visitors share the cores with it. Needs Linux.

python benchmarks/load.py --visitors 100
python benchmarks/load.py --visitors 100 --minutes 20
"""

import argparse
import asyncio
import itertools
import random
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, median, quantiles

from server import serving
from simulated_visitor import Tab

import ccl

ARRIVALS_PER_SECOND = 10  # a class does not press in the same instant
# Most stay on the overview, where Train opens.
VIEWS = (*["overview"] * 6, "mechanism", "curves", "corruption", "buffer")
MEASURED_RUNS = 4  # when everyone has a run of their own, a round ends once this many have finished
LEAST_PAIRS = 3  # of rounds: fewer cannot show that memory levels off
MOST_DELAY, LEAST_SPEED, MOST_GIGABYTES, MOST_GROWTH = 0.5, 0.7, 3, 1.05
seeds = itertools.count(100)


async def start(tab: Tab, seed: int, view: str = "overview") -> None:
    await tab.open("train", methods="ccl", seed=seed, view=view, slow="false")
    await tab.press("start")


def runs_with(used: Sequence[int]) -> list[ccl.Run]:
    """In the order in which they were asked for."""
    return [run for run in reversed(ccl.list_runs()) if run.config.seed in used]


def speed(runs: Sequence[ccl.Run]) -> float:
    """Steps a second of finished runs, each of which trained beside another."""
    return fmean(run.manifest.steps / run.history().seconds for run in runs)


async def until_finished(runs: Sequence[ccl.Run]) -> None:
    while any(run.status in ("queued", "running") for run in runs):
        await asyncio.sleep(1)


async def unwatched(tab: Tab) -> float:
    used = [next(seeds) for _ in range(MEASURED_RUNS)]
    for seed in used:
        await start(tab, seed)
    await until_finished(runs_with(used))
    return speed(runs_with(used))


async def one_lesson(tabs: Sequence[Tab]) -> int:
    async def student(tab: Tab) -> None:
        await tab.open("course", lesson="replay", step=2, guess=0, method="er")
        await tab.press("live")
        await tab.watch(asyncio.Event())

    await asyncio.gather(*map(student, tabs))
    return sum(run.config.method == "er" for run in ccl.list_runs())


async def one_round(tabs: Sequence[Tab], different: int) -> tuple[float, bool]:
    """Everyone asks for one of `different` runs and watches it. Gives the speed, and whether the order was fair."""
    used, enough = [next(seeds) for _ in range(different)], asyncio.Event()
    watching = []

    async def student(seat: int, tab: Tab) -> None:
        await asyncio.sleep(random.uniform(0, len(tabs) / ARRIVALS_PER_SECOND))
        # Every view is watched on both of two runs.
        await start(tab, used[seat % different], VIEWS[seat // 2 % len(VIEWS)])
        watching.append(asyncio.create_task(tab.watch(enough)))

    await asyncio.gather(*itertools.starmap(student, enumerate(tabs)))
    asked = runs_with(used)
    while sum(run.status == "finished" for run in asked[: 2 * MEASURED_RUNS]) < min(different, MEASURED_RUNS):
        await asyncio.sleep(1)
    finished = [run for run in asked if run.status == "finished"]
    if len(finished) < different:
        enough.set()
    await asyncio.gather(*watching)
    await asyncio.gather(*(tab.press("stop") for tab in tabs if "stop" in tab.buttons))
    await until_finished(asked)
    return speed(finished), all(asked.index(run) <= len(finished) for run in finished)  # two train at once


def gigabytes(server: int, field: str = "VmRSS") -> float:
    """Of the server and its workers together. The libraries that they share count once for each."""
    statuses = []
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):  # it has just ended
            statuses.append(path.read_text())
    ours = "".join(status for status in statuses if re.search(rf"^P?Pid:\s+{server}$", status, re.MULTILINE))
    return sum(map(int, re.findall(rf"{field}:\s+(\d+)", ours))) * 1024 / 1e9


async def hold_class(port: int, server: int, visitors: int, minutes: float) -> bool:
    tabs = [Tab(port) for _ in range(visitors)]
    for tab in tabs:
        await tab.connect()
    trainings = await one_lesson(tabs)
    alone = await unwatched(tabs[0])
    print(f"One lesson, {visitors} times: {trainings} training. Unwatched: {alone:.0f} steps a second for each run.\n")
    print("| Minute | Different runs | Updates | Median delay | 95% within | Pages: median | Speed kept | Fair | GB |")
    print("|---" * 9 + "|")
    began, passed, memory = time.monotonic(), trainings == 1, list[float]()
    while len(memory) < LEAST_PAIRS or time.monotonic() - began < 60 * minutes:
        for different in (2, visitors):
            for tab in tabs:
                tab.delays, tab.page_delays = [], []
            watched, fair = await one_round(tabs, different)
            delays = [delay for tab in tabs for delay in tab.delays]
            slow, minute = quantiles(delays, n=20)[-1], (time.monotonic() - began) / 60
            pages = median(delay for tab in tabs for delay in tab.page_delays)
            print(
                f"| {minute:.1f} | {different} | {len(delays)} | {median(delays):.3f} s | {slow:.3f} s "
                f"| {pages:.3f} s | {watched / alone:.0%} | {fair} | {gigabytes(server):.2f} |",
                flush=True,
            )
            passed &= slow <= MOST_DELAY and watched / alone >= LEAST_SPEED and fair
        memory.append(gigabytes(server))
    growth, peak = memory[-1] / memory[len(memory) // 2], gigabytes(server, "VmHWM")
    print(f"\nMemory: {growth - 1:+.1%} since the middle pair of rounds, with a peak of {peak:.2f} GB")
    return passed and growth <= MOST_GROWTH and peak < MOST_GIGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--minutes", type=float, default=0, help="repeat the rounds for at least this long")
    asked = parser.parse_args()
    with serving("--hosted") as (port, server):
        lecture = hold_class(port, server, asked.visitors, asked.minutes)
        passed = asyncio.run(asyncio.wait_for(lecture, 60 * (asked.minutes + 20)))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
