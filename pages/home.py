import streamlit as st

from app import navigation, presenter
from app.forms.preview import show_dataset
from app.page_state import PageState
from app.room import showing
from app.text import sentence
from app.watch import panel, verdicts
from app.workspace import is_hosted
from ccl.settings.config import RunConfig
from ccl.store.run import ACTIVE

state = PageState("home")
racers = [RunConfig(dataset="fashion", method=method) for method in ("sgd", "ccl")]
runs = panel.remembered_runs(state)
presenter.offer(state)

if not runs:
    st.space("small")
    st.title("Watch a network forget, and watch one remember")
words, button = (
    st.columns([5, 1], vertical_alignment="center") if runs else (st.container(), st.container(horizontal=True))
)
if runs and all(run.history().final for run in runs):
    measure, ending = verdicts.outcome(runs)
    with words.container(gap=None):
        sentence(measure)
        sentence(ending, strong=True)
else:
    words.markdown(
        "A neural network that learns tasks one after another forgets the earlier ones almost at once. "
        "CCL Lab trains real networks on this machine, so that you can watch that happen and see what cures it."
    )
leads_with_teach = is_hosted() and not runs
if leads_with_teach and button.button("Teach them yourself", type="primary", icon=":material/draw:", width=300):
    navigation.go("teach")
button.button(
    "Race again" if runs else "Race SGD against CCL",
    key="race",
    type="secondary" if leads_with_teach else "primary",
    icon=":material/play_arrow:",
    width="stretch" if runs else 300,
    disabled=any(run.status in ACTIVE for run in runs),
    on_click=panel.start,
    args=[racers, state, True],
)

if runs:
    showing.offer(runs, panel.watch(runs, state), unasked=[run.config for run in runs] == racers)
else:
    st.space("small")
    show_dataset(racers[0])
    st.markdown(
        "Both networks meet these tasks in this order. **SGD** just trains on. **CCL**, the Cognitive Continual "
        f"Learner, also keeps {racers[1].buffer_size} old images, a second network that sees only edges, "
        "and a slowly changing memory."
    )
    with st.container(horizontal=True):
        navigation.link("teach", "Teach them with your camera")
        navigation.link("course", "Take the 50-minute course")
        navigation.link("train", "Pick your own dataset and methods")
        navigation.link("data", "Bring your own images")
