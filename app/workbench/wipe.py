"""Two pictures of one size, with a wipe between them."""

from html import escape

import streamlit as st

from app.pictures import picture
from ccl.data.dataset import Images

LEAST_SIDE = 320  # on the screen. A smaller picture is enlarged by a whole factor
STYLE = """<style>
.wipe { max-width: 100%; margin: 0; --at: 50%; }
.wipe .frame { overflow: auto; max-height: 34rem; }
.wipe .both { position: relative; width: var(--width); }
.wipe img { width: 100%; max-width: none; border-radius: 0; image-rendering: pixelated; }
.wipe img + img { position: absolute; top: 0; clip-path: inset(0 0 0 var(--at)); }
.wipe input { width: 100%; margin: 0.4rem 0 0; }
</style>
<script>window.wipes ||= document.addEventListener("input", ({ target }) =>
  target.closest(".wipe")?.style.setProperty("--at", `${target.value}%`)) || true;</script>"""


def show(left: Images, right: Images, caption: str, note: str) -> None:
    """Never shrunk, so that no thin line drops out. A large picture scrolls."""
    width = left.shape[1] * max(LEAST_SIDE // max(left.shape[:2]), 1)
    st.html(
        f'<figure class="wipe" style="--width:{width}px;width:{max(width, 220)}px">'
        '<div class="frame"><div class="both">'
        f"{picture(left, caption)}{picture(right, 'Its shape view')}</div></div>"
        f'<input type="range" value="50" aria-label="Wipe">'
        f"<figcaption>{escape(caption)}</figcaption>{escape(note)}</figure>{STYLE}",
        unsafe_allow_javascript=True,
    )
