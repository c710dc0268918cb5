"""The tutorial's comparison: all methods under the three scenarios, with what each costs."""

from collections.abc import Mapping, Sequence

from app import method_table
from app.charts import comparison
from app.charts.plot import plot
from app.course.screening import recorded, screen
from app.course.slide import Slide
from app.text import sentence
from app.watch.moment import Moment
from ccl.data.scenario import TITLES, Kind
from ccl.methods import METHODS
from ccl.store.run import Run
from ccl.teaching import specs
from ccl.teaching.readings import memory_bytes, metric

Runs = Mapping[tuple[str, Kind], Run]  # those that have finished, by method and scenario

VIEWS = {"table": "Table", "memory": "Against memory", "compute": "Against compute"}
COSTS = {"memory": memory_bytes, "compute": lambda run: metric(run, "flops")}


def everything(slide: Slide) -> None:
    view = slide.pick("Show", "view", VIEWS) if slide.revealed else "table"
    kinds = {kind: TITLES[kind] for kind in specs.SCENARIOS}
    scenario = None if view == "table" else slide.pick("Scenario", "scenario", kinds, "class")
    methods = method_table.listed(slide.pick("Family", "family", method_table.families()))
    cases = [(name, kind) for name in methods for kind in method_table.scenarios_recorded(name)]

    def draw(moments: Sequence[Moment]) -> None:
        runs = {case: moment.run for case, moment in zip(cases, moments, strict=True) if moment.history.final}
        origin = moments[0].caption or f"training live, {len(runs)} of {len(cases)} runs done"
        if scenario:
            _chart(runs, scenario, view, origin)
        else:
            sentence(f"Accuracy (%) on Fashion with the MLP, and costs as multiples of SGD's ({origin}).")
            _table(methods, runs, slide.revealed)

    screen(slide, {f"{name} {kind}": specs.TABLE[name, kind] for name, kind in cases}, draw, timeline=False)


def _times_sgd(run: Run, cost: str) -> float:
    return COSTS[cost](run) / COSTS[cost](recorded(specs.TABLE["sgd", run.config.scenario]))


def _table(methods: Sequence[str], runs: Runs, revealed: bool) -> None:
    """A method's costs are those in the hardest scenario that it serves."""

    def score(name: str, kind: Kind) -> str:
        if kind not in method_table.scenarios_recorded(name):
            return method_table.unserved(name)
        return method_table.shaded(metric(runs[name, kind])) if (name, kind) in runs else "<td>…</td>"

    def spent(name: str, cost: str) -> str:
        run = runs.get((name, method_table.scenarios_recorded(name)[-1]))
        return "…" if run is None else f"{_times_sgd(run, cost):.1f}" if revealed else "?"

    rows = {
        name: [*(score(name, kind) for kind in specs.SCENARIOS), *(f"<td>{spent(name, cost)}</td>" for cost in COSTS)]
        for name in methods
    }
    method_table.in_blocks(["Task", "Domain", "Class", "Memory", "Compute"], rows, blocks=2)


def _chart(runs: Runs, scenario: Kind, cost: str, origin: str) -> None:
    words = f"{TITLES[scenario]} on Fashion with the MLP ({origin}). The best is at the top left."
    shown = {name: run for (name, kind), run in runs.items() if kind == scenario}
    points = [comparison.Point(METHODS[name], _times_sgd(run, cost), metric(run)) for name, run in shown.items()]
    sentence(words)
    plot(comparison.against(points, f"{cost}, as a multiple of SGD's"), "comparison", words)
