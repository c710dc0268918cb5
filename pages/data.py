import streamlit as st

from app import navigation
from app.desk import desk
from app.forms import datasets, own_data
from app.memory import Memory
from app.text import sentence
from ccl.data import catalog, uploads

memory = Memory("data")
st.title("Data")
ways, layout = st.columns([3, 2], gap="large")
with ways:
    own_data.bring(memory)
with layout:
    st.markdown("Put each class in a folder. Without `train` and `test`, the split is made for you.")
    st.code(own_data.LAYOUT, None)

with st.container(horizontal=True, vertical_alignment="bottom"):
    name = datasets.pick(memory)
    navigation.link("train", "Train on it", dataset=name)
    navigation.link("study", "Test whether shape helps on it", dataset=name)
    if uploads.location(name) and st.button("Remove this upload"):
        desk().remove_upload(name)
        memory.forget(["dataset"])
        st.rerun()

if not catalog.is_ready(name):
    datasets.offer_download(name)
else:
    if name in catalog.SOURCES:
        sentence(f"{catalog.SOURCES[name].description} {catalog.SOURCES[name].credit}")
    else:
        own_data.show_findings(catalog.imported(name))
    own_data.show_classes(catalog.load(name))
