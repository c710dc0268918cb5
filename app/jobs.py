"""Following background jobs that have no live view of their own."""

from collections.abc import Callable, Sequence
from statistics import fmean

import streamlit as st

from app.desk import desk
from app.text import notice


def follow(keys: Sequence[str], label: str, progress: Callable[[], float] | None = None) -> bool:
    """Show progress and a Stop button while any of the jobs is unfinished, and say whether one is."""
    for failure in filter(None, map(desk().failure, keys)):
        notice(failure, "error")
    if not any(map(desk().wants, keys)):
        return False

    def stop() -> None:
        for key in reversed(keys):  # the waiting ones first, so that none of them starts
            desk().stop(key)

    @st.fragment(run_every=1)
    def bar() -> None:
        jobs = [desk().status(key) for key in keys]
        if not any(map(desk().wants, keys)):
            st.rerun()
        done = progress() if progress else fmean(job.progress if job else 1 for job in jobs)
        places = [job.place for job in jobs if job]
        place = f" Place {places[0]} in line." if places and all(places) else ""
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.progress(done, f"{label}: {done:.0%}.{place} You can leave this page meanwhile.")
            st.button("Stop", icon=":material/stop:", on_click=stop, key=f"stop {keys[0]}")

    bar()
    return True
