"""Every method against the three scenarios, from the recorded runs."""

from collections.abc import Sequence
from html import escape

from app import sheet
from app.navigation import RECORDINGS
from app.text import sentence
from ccl.data.scenario import TITLES, Kind
from ccl.methods import METHODS
from ccl.store.run import Run
from ccl.teaching import recordings, takes


def scenarios_recorded(method: str) -> list[Kind]:
    """None for a plug-in, or for a built-in method that is still to be recorded."""
    listed = {kind: takes.TABLE[method, kind] for kind in takes.SCENARIOS if (method, kind) in takes.TABLE}
    return [kind for kind, take in listed.items() if (RECORDINGS / take.name).is_dir()]


def recorded(method: str) -> Run:
    """The method's run in the hardest scenario that it serves."""
    return recordings.load(RECORDINGS, takes.TABLE[method, scenarios_recorded(method)[-1]])


def show(family: str = "", hidden: Sequence[Kind] = ()) -> None:
    def cell(method: str, scenario: Kind) -> str:
        if scenario not in scenarios_recorded(method):
            return f'<td title="{escape(METHODS[method].limitation)}">–</td>'
        if scenario in hidden:
            return "<td>?</td>"
        accuracy = recordings.load(RECORDINGS, takes.TABLE[method, scenario]).standing().average_accuracy or 0
        return f'<td style="background:rgb(43 143 208 / {0.006 * accuracy**2:.0f}%)">{accuracy:.0f}</td>'

    order = list(dict.fromkeys(method.family for method in METHODS.values()))
    methods = [m for m in METHODS.values() if family in ("", m.family) and scenarios_recorded(m.name)]
    methods.sort(key=lambda m: order.index(m.family))
    head = "<tr><th></th>" + "".join(f"<th>{TITLES[scenario]}</th>" for scenario in takes.SCENARIOS) + "</tr>"
    rows = [f"<tr><th>{m.title}</th>{''.join(cell(m.name, s) for s in takes.SCENARIOS)}</tr>" for m in methods]
    halves = (
        f'<table class="scores">{head}{"".join(rows[first : first + 10])}</table>' for first in range(0, len(rows), 10)
    )
    sentence(
        "Recorded average accuracy (%) on Fashion, with the MLP, one seed and 50 stored images. – is not possible."
    )
    sheet.html(f'<div class="halves">{"".join(halves)}</div>')
