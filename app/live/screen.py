"""Putting a sheet on a Streamlit page."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import streamlit as st

from app.live import feeds
from app.workspace import is_hosted

POLL_SECONDS, HOSTED_POLL_SECONDS = 0.5, 1.0
REST_FACTOR, HOSTED_REST_FACTOR = 3, 12  # see app/live/feeds.py
# The scripts themselves come from app/live/routes.py, so that a page's messages stay small.
LOADER = """export default async (component) =>
  (await import(new URL("live/files/screen.js", document.baseURI))).default(component);"""


@cache
def _component() -> Callable[..., Any]:
    """Declared on first use, because the server imports this file before Streamlit is running."""
    return st.components.v2.component("screen", html='<div class="sheet"></div>', js=LOADER, isolate_styles=False)


def mount(name: str, data: dict[str, Any], on_report: Callable[[], None] = lambda: None) -> None:
    """assets/web/screen.js says what `data` may hold. A report from the browser draws the page again."""
    _component()(key=name, data=data, on_report_change=on_report)


def show(
    name: str,
    key: Hashable,
    draw: Callable[[], object],
    ongoing: Callable[[], bool] | None = None,
    waiting: Callable[[], Hashable] = lambda: None,
    on_report: Callable[[], None] = lambda: None,
) -> feeds.Feed:
    """Show a drawing. With `ongoing`, the browser renews it for as long as that holds, and then the whole page.

    All who give the same key share one picture. The callables therefore run on any thread and for any viewer, and
    must not use Streamlit or the session. `Feed` explains `waiting`.
    """
    new = feeds.Feed(lambda _: draw(), dict, lifetime=0.8 * _poll_seconds(), waiting=waiting)
    if ongoing:
        new.facts = lambda: {"over": not ongoing()}
        new.rest_factor = HOSTED_REST_FACTOR if is_hosted() else REST_FACTOR
    feed = feeds.shared((key, bool(ongoing)), new)
    if feed.picture(wait=not ongoing).facts.get("over"):  # it may be left from before a Resume
        feed.expire()
    data = {"feed": feed.token, "picture": feed.picture(wait=not ongoing).content}
    mount(name, data | {"seconds": _poll_seconds()} if ongoing else data, on_report)
    return feed


def _poll_seconds() -> float:
    return HOSTED_POLL_SECONDS if is_hosted() else POLL_SECONDS
