"""Who is using the app. Pages reach runs, datasets and the queue only through their desk."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from app.navigation import ASSETS
from app.text import notice
from ccl.errors import UserError
from ccl.hosting.desk import Desk
from ccl.hosting.janitor import open_to_visitors
from ccl.hosting.visitor import Visitor

COOKIE = "ccl_visitor"
HEARTBEAT_SECONDS = 30

_set_cookie = st.components.v2.component("cookie", js=(ASSETS / "cookie.js").read_text("utf-8"))


def desk() -> Desk:
    if os.environ.get("CCL_HOSTED") != "1":
        return Desk()
    if "token" not in st.session_state:
        known = str(st.context.cookies.get(COOKIE, ""))
        st.session_state["token"] = known if re.fullmatch("[0-9a-f]{32}", known) else secrets.token_hex(16)
    return Visitor.with_token(st.session_state["token"], open_to_visitors())


def greet() -> None:
    """Have a visitor's browser keep their secret, and report for as long as the tab is open."""
    visitor = desk()
    if isinstance(visitor, Visitor):
        lifetime = round(3600 * visitor.limits.keep_hours)
        with st.container(key="greeting"):
            _set_cookie(data=f"{COOKIE}={st.session_state['token']}; Max-Age={lifetime}; Path=/; SameSite=Lax")
            st.fragment(run_every=min(HEARTBEAT_SECONDS, visitor.limits.abandon_seconds / 4))(_heartbeat)()


def _heartbeat() -> None:
    if isinstance(visitor := desk(), Visitor):
        visitor.is_here()


@contextmanager
def refusable() -> Iterator[None]:
    """For a button's action: a refusal is kept until the page is next drawn, and shown at its top."""
    try:
        yield
    except UserError as error:
        st.session_state["refusal"] = str(error)
    except OSError as error:
        st.session_state["refusal"] = f"That could not be saved: {error.strerror}."


def show_refusal() -> None:
    with st.container():  # always there, so that nothing below is drawn anew
        if refusal := st.session_state.pop("refusal", None):
            notice(refusal, "error")
