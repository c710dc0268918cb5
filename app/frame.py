"""What is around every page: the shared look, the navigation, and the page's state."""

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
screen.mount("greeting", greeting())  # which also has the browser fetch Plotly before the first chart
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
