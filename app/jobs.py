"""Following background jobs that have no live view of their own."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, Generic, TypeVar

import streamlit as st
from cachetools import LRUCache

from app import sheet
from app.live import screen
from app.text import counted, notice, sentence
from app.workspace import refusable, workspace
from ccl.jobs.control import Progress

Result = TypeVar("Result")

_results, _guard = LRUCache[str, Any](maxsize=1000), threading.Lock()


@dataclass(frozen=True)
class Measurement(Generic[Result]):
    """Work with a small result, which is kept under its key until the app ends."""

    key: str
    work: Callable[[Progress, int | None], Result]  # it is also told its threads
    seconds: Callable[[], float] = lambda: 0  # for a host's limits


def measured(asked: Sequence[Measurement[Result]], verb: str, noun: str) -> list[Result | None]:
    """The results that are known, with a button that starts the others."""

    def keep(one: Measurement[Result], threads: int | None, progress: Progress) -> None:
        result = one.work(progress, threads)
        with _guard:
            _results[one.key] = result

    user = workspace()
    running = [one.key for one in asked if user.wants(one.key)]  # asked first, so that none ends unnoticed
    with _guard:
        results = [_results.get(one.key) for one in asked]
    missing = [one for one, result in zip(asked, results, strict=True) if result is None]
    if missing and not follow([one.key for one in missing], "Measuring"):
        if running:
            st.rerun()
        if st.button(f"{verb} {counted(len(missing), noun)}", type="primary", key="measure"):
            with refusable():
                for one in missing:
                    user.submit(one.key, partial(keep, one, user.threads), one.seconds() if user.hosted else 0)
            st.rerun()
    return results


def follow(keys: Sequence[str], label: str, progress: Callable[[], float] | None = None) -> bool:
    """Show progress and a Stop button while any of the jobs is unfinished, and say whether one is."""
    user = workspace()
    for failure in filter(None, map(user.failure, keys)):
        notice(failure, "error")
    if not any(map(user.wants, keys)):
        return False

    def stop() -> None:
        for key in reversed(keys):  # the waiting ones first, so that none of them starts
            user.stop(key)

    def bar() -> None:
        jobs = list(map(user.status, keys))
        done = progress() if progress else fmean(job.progress if job else 1 for job in jobs)
        places = [job.place for job in jobs if job]
        place = f" Place {places[0]} in line." if places and all(places) else ""
        sentence(f"{label}: {done:.0%}.{place} You can leave this page meanwhile.")
        sheet.html(f'<progress value="{done:.3f}"></progress>')

    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container():
            screen.show(f"progress of {label}", ("jobs", user.owner, *keys), bar, lambda: any(map(user.wants, keys)))
        st.button("Stop", icon=":material/stop:", on_click=stop, key=f"stop {keys[0]}")
    return True
