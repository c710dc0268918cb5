"""What is around every page: the shared look, the navigation, and the page's state."""

from datetime import timedelta

import streamlit as st

from app.live import screen
from app.navigation import ASSETS, LOGO, MENUS, page
from app.page_state import PageState
from app.text import notice
from app.workspace import greeting, refusable, show_refusal
from ccl.errors import UserError
from ccl.methods import plugins

st.set_page_config("CCL Lab", LOGO, layout="wide")
st.logo(LOGO)
st.html(ASSETS / "style.css")
current = st.navigation({menu: [page(name) for name in names] for menu, names in MENUS.items()}, position="top")
screen.mount("greeting", greeting())
with st.container(key="history"):
    st.html(f"<script>{(ASSETS / 'web' / 'history.js').read_text('utf-8')}</script>", unsafe_allow_javascript=True)
    # A restarted server knows none of the widgets on show. On finding it, a browser redraws only a page with a timer.
    st.fragment(lambda: None, run_every=timedelta(days=20))()
with refusable():
    plugins.reload()
show_refusal()
state = PageState(current.url_path or "home")
with state.drawing():
    try:
        current.run()
    except UserError as error:
        state.keep_all()
        notice(str(error), "error")
