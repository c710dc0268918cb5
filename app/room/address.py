"""Where phones join a room, in words and as a QR code."""

from functools import lru_cache
from html import escape
from urllib.parse import urljoin

import segno
import streamlit as st

from app import sheet
from ccl.hosting.rooms import Room


def of(room: Room) -> str:
    """A hosted app is reached by the phones as it is by the lecturer's browser."""
    page = "http://{}:{}/".format(*room.record.door) if room.record.door else st.context.url or ""
    return urljoin(page, f"join/{room.code}")


def badge(link: str, words: str, size: str = "small") -> None:
    sheet.html(
        f'<div class="join {size}"><img alt="QR code" src="{_code(link)}">'
        f'<div><div class="link">{escape(link).replace("/join", "<wbr>/join")}</div><b>{escape(words)}</b></div></div>'
    )


@lru_cache(maxsize=16)
def _code(link: str) -> str:
    return segno.make_qr(link).png_data_uri(light="white")  # also on a dark page, or cameras would not read it
