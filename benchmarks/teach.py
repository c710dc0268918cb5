"""The Teach page, over loopback: a round's time and the live answers' rate in Chromium, and a hosted class's delays.

python benchmarks/teach.py --visitors 30
"""

import argparse
import asyncio
import io
import json
import re
import secrets
import shutil
import sys
import time
from statistics import median
from typing import Any

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from server import serving

from ccl.hosting.teach.record import SIDE

MOST_ROUND_SECONDS, LEAST_ANSWERS, MOST_DELAY = 5.0, 5.0, 1.0
ANSWER_SECONDS, POLL_SECONDS = 0.2, 0.6  # of a hosted app, as in pages/teach.py
ARRIVAL_SECONDS, WATCHED_SECONDS, PATIENCE = 20, 10, 600


def lecture(port: int) -> bool:
    """The example's three rounds, of 30 pictures a thing, while the camera is on."""
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", "--disable-background-networking"]
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        page = playwright.chromium.launch(executable_path=program, args=flags).new_page()
        page.set_default_timeout(1000 * PATIENCE)
        answered, rounds = [], []
        page.on("response", lambda one: answered.append(one) if one.ok and "/teach/answer" in one.url else None)
        page.goto(f"http://127.0.0.1:{port}/teach")
        page.get_by_role("button", name="Load an example").click()
        expect(page.locator(".frames button").first).to_be_visible(timeout=1000 * PATIENCE)
        page.get_by_role("button", name="Camera", exact=True).click()
        expect(page.locator(".sobel img")).to_be_visible(timeout=1000 * PATIENCE)
        for number in (1, 2, 3):
            began = time.monotonic()
            page.get_by_role("button", name="Learn", exact=True).click()
            page.wait_for_function(
                f"document.querySelectorAll('.details.right tbody tr').length == {number}", polling=50
            )
            rounds.append(time.monotonic() - began)
        answered.clear()
        page.wait_for_timeout(1000 * WATCHED_SECONDS)
        rate = len(answered) / WATCHED_SECONDS
    print(f"From Learn to the heatmap's new row: {', '.join(f'{seconds:.1f} s' for seconds in rounds)}.")
    print(f"Live answers: {rate:.1f} a second.")
    return max(rounds) < MOST_ROUND_SECONDS and rate >= LEAST_ANSWERS


async def ask(port: int, token: str, what: str, body: bytes = b"") -> dict[str, Any]:
    # HTTP by hand, because a client library would take more of the two cores than the server does.
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST /live/teach/{what} HTTP/1.1\r\nHost: 127.0.0.1\r\nCCL-Visitor: {token}\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    head = (await reader.readuntil(b"\r\n\r\n")).decode()
    answer = await reader.readexactly(int(re.findall(r"content-length: (\d+)", head)[0]))
    writer.close()
    if head.split()[1] != "200":
        raise RuntimeError(f"{what} was refused: {answer!r}")
    return dict(json.loads(answer))


async def hall(port: int, visitors: int) -> bool:
    """Each visitor's camera is on throughout. They learn a round, and then all watch their own two learners."""
    pixels = np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(frame := io.BytesIO(), "jpeg", quality=92)
    learned, delays, over = dict[str, int](), list[float](), asyncio.Event()

    async def watch(token: str) -> None:
        while not over.is_set():
            began, number = time.monotonic(), learned.get(token, 0)
            answer = await ask(port, token, f"answer?learned={number}", frame.getvalue())
            assert len(answer["probabilities"]) == 2 * number
            delays.append(time.monotonic() - began)
            await asyncio.sleep(ANSWER_SECONDS - delays[-1])

    async def teach(place: int, token: str) -> float:
        await asyncio.sleep(ARRIVAL_SECONDS * place / visitors)
        await ask(port, token, "load_example")
        began, state = time.monotonic(), await ask(port, token, "learn")
        while state["training"]:
            await asyncio.sleep(POLL_SECONDS)
            state = await ask(port, token, "state")
        assert state["learned"] == 1, state["problem"]
        learned[token] = 1
        return time.monotonic() - began

    async def report_in(tokens: list[str]) -> None:
        while not over.is_set():  # as a tab does, or the host would stop its jobs
            for token in tokens:
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.write(f"POST /live/here HTTP/1.1\r\nHost: 127.0.0.1\r\nCCL-Visitor: {token}\r\n\r\n".encode())
                await reader.readuntil(b"\r\n\r\n")
                writer.close()
            await asyncio.sleep(WATCHED_SECONDS)

    tokens = [secrets.token_hex(16) for _ in range(visitors)]
    async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as tasks:
        for work in (report_in(tokens), *map(watch, tokens)):
            tasks.create_task(work)
        waits = await asyncio.gather(*map(teach, range(visitors), tokens))
        training = len(delays)
        await asyncio.sleep(WATCHED_SECONDS)
        over.set()
    print(f"{visitors} visitors waited {median(waits):.0f} s for their round, and at most {max(waits):.0f} s.")
    for when, found in (("While rounds were learned", delays[:training]), ("Afterwards", delays[training:])):
        print(f"{when}: {len(found):,} answers, half within {median(found):.3f} s and all within {max(found):.3f} s.")
    return max(delays) <= MOST_DELAY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--visitors", type=int, default=30, choices=range(1, 101), metavar="N")
    visitors = parser.parse_args().visitors
    with serving() as (port, _):
        passed = lecture(port)
    with serving("--hosted") as (port, _):
        passed &= asyncio.run(hall(port, visitors))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
