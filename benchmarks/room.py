"""A room on a lecturer's laptop, over loopback: what its phones cost the two runs that they are shown.

python benchmarks/room.py --phones 100
"""

import argparse
import asyncio
import secrets
import sys
from statistics import median, quantiles
from urllib.request import ProxyHandler, Request, build_opener

from load import LEAST_SPEED, MOST_DELAY, runs_with, seeds, speed
from server import serving
from simulated_visitor import Tab, follow

from ccl.hosting import rooms

PAIRS, PHONE_SECONDS = 5, 1  # as in assets/web/phone.js


async def race(lecturer: Tab, port: int, path: str, seats: list[str]) -> tuple[float, list[float]]:
    """The lecturer shows two runs to the room. Gives their speed, and the delays of the phones' updates."""
    seed, over = next(seeds), asyncio.Event()

    async def phone(place: int, seat: str) -> list[float]:
        await asyncio.sleep(PHONE_SECONDS * place / len(seats))
        return await follow(port, path, PHONE_SECONDS, over, seat)

    phones = asyncio.gather(*map(phone, range(len(seats)), seats))
    await lecturer.open("train", methods="ccl,cls-er", seed=seed, slow="false")
    await lecturer.press("start")
    await lecturer.press("show")
    await lecturer.watch(over)
    over.set()
    return speed(runs_with([seed])), [delay for delays in await phones for delay in delays]


async def lecture(port: int, phones: int) -> bool:
    lecturer = Tab(port)
    await lecturer.connect()
    await lecturer.open("room", network="127.0.0.1")
    await lecturer.press("open")
    [room] = rooms.owned_by("local")
    assert room.record.door
    door, path, seats = room.record.door[1], f"/join/{room.code}", [secrets.token_hex(16) for _ in range(phones)]
    for seat in seats:
        asking = Request(f"http://127.0.0.1:{door}{path}/seat", headers={"CCL-Seat": seat}, method="POST")
        build_opener(ProxyHandler({})).open(asking).close()

    kept, delays = [], []
    for _ in range(PAIRS):
        alone, _ = await race(lecturer, door, f"{path}/picture", [])
        watched, found = await race(lecturer, door, f"{path}/picture", seats)
        kept.append(watched / alone)
        delays += found
    slow = quantiles(delays, n=20)[-1]
    print(f"{len(delays)} updates, 95% within {slow:.3f} s.")
    print(f"Speed kept: {median(kept):.0%}, from {min(kept):.0%} to {max(kept):.0%}.")
    return slow <= MOST_DELAY and median(kept) >= LEAST_SPEED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--phones", type=int, default=100)
    phones = parser.parse_args().phones
    with serving() as (port, _):
        passed = asyncio.run(lecture(port, phones))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
