"""The app's entry point: shared look, and navigation."""

import sys
from pathlib import Path

import streamlit as st

ROOT = Path(__file__).resolve().parent.parent
if str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

from app.charts.plot import preload  # noqa: E402
from app.desk import greet, refusable, show_refusal  # noqa: E402
from app.memory import Memory  # noqa: E402
from app.navigation import ASSETS, PAGES, page  # noqa: E402
from app.text import notice  # noqa: E402
from ccl.errors import UserError  # noqa: E402
from ccl.methods import plugins  # noqa: E402

st.set_page_config("CCL Lab", str(ASSETS / "logo.svg"), layout="wide")
st.logo(str(ASSETS / "logo.svg"))
st.html(ASSETS / "style.css")
current = st.navigation([page(name) for name in PAGES], position="top")
preload()
greet()
with refusable():
    plugins.reload()
show_refusal()
try:
    with Memory(current.url_path or "home").drawing():
        current.run()
except UserError as error:
    notice(str(error), "error")
