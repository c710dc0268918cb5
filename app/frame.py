"""What is around every page: the shared look, the navigation, and the page's memory."""

import streamlit as st

from app.desk import greeting, refusable, show_refusal
from app.live import screen
from app.memory import Memory
from app.navigation import ASSETS, LOGO, PAGES, page
from app.text import notice
from ccl.errors import UserError
from ccl.methods import plugins

st.set_page_config("CCL Lab", LOGO, layout="wide")
st.logo(LOGO)
st.html(ASSETS / "style.css")
current = st.navigation([page(name) for name in PAGES], position="top")
screen.mount("greeting", greeting())  # which also has the browser fetch Plotly before the first chart
with refusable():
    plugins.reload()
show_refusal()
memory = Memory(current.url_path or "home")
with memory.drawing():
    try:
        current.run()
    except UserError as error:
        memory.keep_all()
        notice(str(error), "error")
