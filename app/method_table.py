"""Every method against the three scenarios, from the recorded runs."""

import math
from collections.abc import Mapping, Sequence
from html import escape

from app import sheet
from app.navigation import RECORDINGS
from app.text import sentence
from ccl.data.scenario import TITLES, Kind
from ccl.methods import METHODS
from ccl.store.run import Run
from ccl.teaching import recordings, specs

LEAST_ROWS = 8  # in a block of the table


def scenarios_recorded(method: str) -> list[Kind]:
    """None for a plug-in, or for a built-in method that is still to be recorded."""
    listed = {kind: specs.TABLE[method, kind] for kind in specs.SCENARIOS if (method, kind) in specs.TABLE}
    return [kind for kind, spec in listed.items() if (RECORDINGS / spec.name).is_dir()]


def recorded(method: str) -> Run:
    """The method's run in the hardest scenario that it serves."""
    return recordings.load(RECORDINGS, specs.TABLE[method, scenarios_recorded(method)[-1]])


def families() -> dict[str, str]:
    return {"": "All"} | {METHODS[name].family: METHODS[name].family.capitalize() for name in listed()}


def listed(family: str = "") -> list[str]:
    """The recorded methods, family by family."""
    order = list(dict.fromkeys(method.family for method in METHODS.values()))
    names = [name for name, method in METHODS.items() if family in ("", method.family) and scenarios_recorded(name)]
    return sorted(names, key=lambda name: order.index(METHODS[name].family))


def unserved(method: str) -> str:
    return f'<td title="{escape(METHODS[method].limitation)}">–</td>'


def shaded(accuracy: float) -> str:
    return f'<td style="background:rgb(43 143 208 / {0.006 * accuracy**2:.0f}%)">{accuracy:.0f}</td>'


def in_blocks(headers: Sequence[str], cells: Mapping[str, Sequence[str]], blocks: int) -> None:
    """A row of cells for each method. A long table is cut into `blocks` that stand side by side."""
    head = "<tr><th></th>" + "".join(f"<th>{header}</th>" for header in headers) + "</tr>"
    rows = [f"<tr><th>{METHODS[name].title}</th>{''.join(row)}</tr>" for name, row in cells.items()]
    size = max(math.ceil(len(rows) / blocks), LEAST_ROWS)
    tables = (
        f'<table class="scores">{head}{"".join(rows[at : at + size])}</table>' for at in range(0, len(rows), size)
    )
    sheet.html(f'<div class="halves">{"".join(tables)}</div>')


def show(family: str = "", hidden: Sequence[Kind] = ()) -> None:
    def cell(method: str, scenario: Kind) -> str:
        if scenario not in scenarios_recorded(method):
            return unserved(method)
        if scenario in hidden:
            return "<td>?</td>"
        return shaded(recordings.load(RECORDINGS, specs.TABLE[method, scenario]).read_status().average_accuracy or 0)

    sentence(
        "Recorded average accuracy (%) on Fashion, with the MLP, one seed and 50 stored images. – is not possible."
    )
    rows = {name: [cell(name, scenario) for scenario in specs.SCENARIOS] for name in listed(family)}
    in_blocks([TITLES[scenario] for scenario in specs.SCENARIOS], rows, blocks=2)
