"""Who is using the app. Pages reach runs, datasets and the queue only through their workspace."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from app.text import notice
from ccl.errors import UserError
from ccl.hosting.janitor import open_to_visitors
from ccl.hosting.visitor import Visitor, last_seen
from ccl.hosting.workspace import Workspace

COOKIE = "ccl_visitor"
HEARTBEAT_SECONDS = 30


def is_hosted() -> bool:
    return os.environ.get("CCL_HOSTED") == "1"


def workspace() -> Workspace:
    if not is_hosted():
        return Workspace()
    if "token" not in st.session_state:
        known = str(st.context.cookies.get(COOKIE, ""))
        st.session_state["token"] = known if re.fullmatch("[0-9a-f]{32}", known) else secrets.token_hex(16)
    return Visitor.with_token(st.session_state["token"], open_to_visitors())


def greeting() -> dict[str, Any]:
    """What has a visitor's browser keep their secret, and report for as long as the tab is open."""
    visitor = workspace()
    if not isinstance(visitor, Visitor):
        return {}
    visitor.is_here()
    token, limits = st.session_state["token"], visitor.limits
    cookie = f"{COOKIE}={token}; Max-Age={round(3600 * limits.keep_hours)}; Path=/; SameSite=Lax"
    return {
        "visitor": {"cookie": cookie, "token": token, "seconds": min(HEARTBEAT_SECONDS, limits.abandon_seconds / 4)}
    }


async def _heartbeat(request: Request) -> Response:
    visitor = Visitor.with_token(request.headers.get("CCL-Visitor", ""), open_to_visitors())
    if visitor.owner in last_seen:
        visitor.is_here()
    return Response(status_code=204)


HEARTBEAT_ROUTE = Route("/live/here", _heartbeat, methods=["POST"])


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
