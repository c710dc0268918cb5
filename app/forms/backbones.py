"""Fetching a pretrained backbone's weights, once the user says so."""

import streamlit as st

from app.jobs import follow
from app.text import notice
from app.wording import in_browser
from app.workspace import workspace
from ccl.networks.catalog import title
from ccl.networks.weights import Weights


def offer_download(weights: Weights) -> None:
    key, size = f"download {weights.backbone}", f"{weights.megabytes:,.0f} MB"
    notice(
        f"The weights of {title(weights.backbone)} are not on this machine yet. After one download it works offline."
    )
    if not follow([key], "Downloading"):
        st.button(
            f"Download {size}", icon=":material/download:", on_click=workspace().submit, args=[key, weights.fetch]
        )
    with st.expander("No network?"):
        st.code(in_browser(weights.instructions()), None, wrap_lines=True)
