import streamlit as st

from app import navigation, pictures, presenter
from app.page_state import PageState
from app.room import showing
from app.text import sentence
from app.watch import panel, race, verdicts
from app.workspace import is_hosted
from ccl.settings.config import RunConfig
from ccl.store.run import ACTIVE

WAYS = {
    "course": ("Give a lecture", "Ten lessons in 50 minutes. The class guesses, and real runs answer."),
    "teach": ("Teach it yourself", "Show two networks a few things, by camera or by pen, and see one forget."),
    "data": ("Study your images", "Bring a folder, compare methods over seeds, and get a table for a paper."),
}

state = PageState("home")
racers = [RunConfig(dataset="fashion", method=method) for method in ("sgd", "ccl")]
runs = panel.remembered_runs(state)
presenter.offer(state)

words, button = st.columns([4, 1], vertical_alignment="center")
with words.container(gap=None):
    if not runs:
        st.header("Watch a network forget, and watch one remember")
        sentence(
            "This race is recorded; the button trains a new one. Each line is a task, and a falling line is forgetting."
        )
    elif all(run.history().final for run in runs):
        measure, ending = verdicts.outcome(runs)
        sentence(measure)
        sentence(ending, strong=True)
    else:
        sentence("SGD just trains on. CCL also keeps a few old images, a network for edges, and a slow memory.")
button.button(
    "Race again" if runs else "Race SGD against CCL",
    key="race",
    type="primary",
    icon=":material/play_arrow:",
    width="stretch",
    disabled=any(run.status in ACTIVE for run in runs),
    on_click=panel.start,
    args=[racers, state, True],
)

if runs:
    showing.offer(runs, panel.watch(runs, state), unasked=[run.config for run in runs] == racers)
else:
    with st.container(key="race-stage"):
        recorded = race.recorded()
        pictures.show_tasks(recorded[0].manifest.task_names, panel.strip(recorded[0]))
        race.play(recorded)
with st.container(key="backstage-ways"):
    names = sorted(WAYS, key=lambda name: is_hosted() and name != "teach")  # a hosted app's visitors come to try it
    for column, name in zip(st.columns(len(WAYS), border=True), names, strict=True):
        with column:
            navigation.link(name, WAYS[name][0])
            sentence(WAYS[name][1])
