"""Who is using the app. Pages reach runs, datasets and the queue only through their workspace."""

import atexit
import os
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

import streamlit as st
from cachetools import cached
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from app.text import notice
from ccl.errors import UserError
from ccl.hosting.host import SAFE_DAYS, Host
from ccl.hosting.limits import Limits
from ccl.hosting.visitor import Visitor
from ccl.hosting.workspace import Workspace
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue

COOKIE, TOKEN = "ccl_visitor", re.compile("[0-9a-f]{32}")
HEARTBEAT_SECONDS = 30


def is_hosted() -> bool:
    return os.environ.get("CCL_HOSTED") == "1"


# One for the process. Streamlit's resource cache would lose it, and its jobs, when a user clears that.
@cached({}, condition=threading.Condition())
def server() -> Host | Workspace:
    made = Host.start(Limits.from_environment()) if is_hosted() else Workspace(JobQueue(overflow=Processes()))
    atexit.register(made.queue.shut_down)
    return made


def workspace_of(owner: str) -> Workspace:
    return Visitor(owner, found) if isinstance(found := server(), Host) else found


def workspace_with(token: str) -> Workspace:
    return Visitor.with_token(token, found) if isinstance(found := server(), Host) else found


def workspace() -> Workspace:
    return found if isinstance(found := server(), Workspace) else workspace_with(token())


def token() -> str:
    """The secret by which a hosted app knows this browser."""
    if "token" not in st.session_state:
        known = str(st.context.cookies.get(COOKIE, ""))
        st.session_state["token"] = known if TOKEN.fullmatch(known) else secrets.token_hex(16)
    return str(st.session_state["token"])


def greeting() -> dict[str, Any]:
    """What has a visitor's browser report for as long as the tab is open."""
    if not isinstance(visitor := workspace(), Visitor):
        return {}
    visitor.host.note_visit(visitor.owner)
    seconds = min(HEARTBEAT_SECONDS, visitor.limits.abandon_seconds / 4)
    return {"visitor": {"token": token(), "seconds": seconds}}


def _heartbeat(request: Request) -> Response:
    """It also sets the cookie. Safari would keep one that a script has set for only a week."""
    response, token = Response(status_code=204), request.headers.get("CCL-Visitor", "")
    if isinstance(host := server(), Host) and TOKEN.fullmatch(token):
        host.note_visit(Visitor.with_token(token, host).owner)
        secure = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(COOKIE, token, round(3600 * host.limits.keep_hours), secure=secure, httponly=True)
    return response


HEARTBEAT_ROUTE = Route("/live/here", _heartbeat, methods=["POST"])


def show_term() -> None:
    """Tell a visitor how long what they store is kept."""
    if isinstance(host := server(), Host):
        now = datetime.now()
        end, safe = now + timedelta(hours=host.limits.keep_hours), now + timedelta(days=SAFE_DAYS)
        if_full = f", or until {safe:%d %b %Y} if this server's disk fills up" if safe < end else ""
        st.caption(f"Your runs, uploads and rooms are kept until {end:%d %b %Y}{if_full}. Each visit extends that.")


@contextmanager
def refusable() -> Iterator[None]:
    """For a button's action: a refusal is kept until the page is next drawn, and shown at its top."""
    try:
        yield
    except UserError as error:
        st.session_state["refusal"] = str(error)
    except OSError as error:
        st.session_state["refusal"] = f"That could not be saved: {error.strerror}."


def was_refused() -> bool:
    return "refusal" in st.session_state


def show_refusal() -> None:
    with st.container():  # always there, so that nothing below is drawn anew
        if refusal := st.session_state.pop("refusal", None):
            notice(refusal, "error")
