"""Following background jobs that have no live view of their own."""

from collections.abc import Callable, Sequence
from statistics import fmean

import streamlit as st

from app import sheet
from app.live import screen
from app.text import notice, sentence
from app.workspace import workspace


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
