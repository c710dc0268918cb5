import streamlit as st

from app import navigation
from app.forms import datasets, findings, own_data, reading
from app.page_state import PageState
from app.text import notice, sentence
from app.workspace import show_term
from ccl.data import catalog, own, uploads
from ccl.errors import UserError

state = PageState("data")
st.title("Data")
ways, layout = st.columns([3, 2], gap="large")
with ways:
    own_data.bring(state)
with layout:
    st.markdown("Put each class in a folder, or add a CSV of files and classes. A test split is optional.")
    st.code(own_data.LAYOUT, None)

with (heading := st.container(horizontal=True, vertical_alignment="bottom")):
    name = datasets.pick(state)

found: own.Import | UserError | None = None
if name not in catalog.SOURCES:
    try:
        with st.container():
            found = own_data.read(state, name, reading.chosen(state))
    except UserError as error:
        found = error
    if isinstance(found, own.Import) or not datasets.reading(state):
        datasets.keep_reading(state, name)

with heading:
    if name in catalog.SOURCES or isinstance(found, own.Import):
        settings = datasets.reading(state) if found else {}
        navigation.link("train", "Train on it", dataset=name, **settings)
        navigation.link("study", "Test whether shape helps on it", dataset=name, **settings)
    elif found:
        st.button("Read again", on_click=own_data.read_again)
    if uploads.location(name) and st.button("Remove this upload", key="remove"):
        own_data.confirm_removal(state, name)
if uploads.location(name):
    show_term()

if isinstance(found, own.Import):
    sentence(f"Read as: {found.sentence}", strong=True)
    reading.offer(state, found.choices)
    findings.show_problems(found)
    findings.show_classes(found.dataset)
elif found:
    notice(str(found), "error")
    reading.offer(state, found.choices if isinstance(found, own.Unclear) else own.Choices())
elif not catalog.is_ready(name):
    datasets.offer_download(name)
elif name in catalog.SOURCES:
    sentence(f"{catalog.SOURCES[name].description} {catalog.SOURCES[name].credit}")
    findings.show_classes(catalog.load(name))
