"""Every method against the three scenarios, from the recorded runs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from app import sheet
from app.navigation import RECORDINGS
from app.text import sentence
from ccl.data.scenario import TITLES, Kind
from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.store.run import Run
from ccl.teaching.recordings import RecordingSpec

SCENARIOS: tuple[Kind, ...] = ("task", "domain", "class")
LEADING = ("ccl", "sgd", "joint", "er", "derpp", "cls-er")  # the paper's method, its bounds and its main rivals
LEAST_ROWS = 8  # in a block of the table


def _name(method: str, scenario: Kind) -> str:
    """The preset's backbone depends on the scenario, so scenarios are compared on one that is named."""
    return RecordingSpec.of(method=method, scenario=scenario, backbone="mlp").name


def scenarios_recorded(method: str) -> list[Kind]:
    """None for a plug-in, or for a built-in method that the course does not compare."""
    return [kind for kind in SCENARIOS if (RECORDINGS / _name(method, kind)).is_dir()]


def recorded(method: str, scenario: Kind | None = None) -> Run:
    """By default, the method's run in the hardest scenario that it serves."""
    return Run(RECORDINGS / _name(method, scenario or scenarios_recorded(method)[-1]))


def by_family(methods: Iterable[type[Method]]) -> list[type[Method]]:
    listed = list(methods)
    order = [method.family for method in (*METHODS.values(), *listed)]
    return sorted(listed, key=lambda method: order.index(method.family))


def menu() -> dict[str, str]:
    """Every method's words in a list to choose from: the leading ones, and then the rest by family."""
    rest = by_family(method for method in METHODS.values() if method.name not in LEADING)
    return {name: METHODS[name].title for name in LEADING} | {one.name: f"{one.title} · {one.family}" for one in rest}


def unserved(method: type[Method]) -> str:
    return f'<td title="{escape(method.limitation)}">–</td>'


def shaded(accuracy: float) -> str:
    return f'<td style="background:rgb(43 143 208 / {0.006 * accuracy**2:.0f}%)">{accuracy:.0f}</td>'


def in_blocks(headers: Sequence[str], cells: Mapping[type[Method], Sequence[str]], blocks: int) -> None:
    """A row of cells for each method. A long table is cut into `blocks` that stand side by side."""
    head = "<tr><th></th>" + "".join(f"<th>{header}</th>" for header in headers) + "</tr>"
    rows = [f"<tr><th>{escape(method.title)}</th>{''.join(row)}</tr>" for method, row in cells.items()]
    size = max(math.ceil(len(rows) / blocks), LEAST_ROWS)
    tables = (
        f'<table class="scores">{head}{"".join(rows[at : at + size])}</table>' for at in range(0, len(rows), size)
    )
    sheet.html(f'<div class="halves">{"".join(tables)}</div>')


def show() -> None:
    def cell(method: type[Method], scenario: Kind) -> str:
        if scenario not in method.scenarios:
            return unserved(method)
        if scenario not in scenarios_recorded(method.name):
            return '<td title="Not recorded">?</td>'
        return shaded(recorded(method.name, scenario).read_status().average_accuracy or 0)

    sentence(
        "Recorded average accuracy (%) on Fashion, with the MLP, one seed and 50 stored images. "
        "– is not possible. ? is possible, but not recorded: Train can run it."
    )
    rows = {method: [cell(method, scenario) for scenario in SCENARIOS] for method in by_family(METHODS.values())}
    in_blocks([TITLES[scenario] for scenario in SCENARIOS], rows, blocks=2)
