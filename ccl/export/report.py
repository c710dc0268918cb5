"""What leaves the app: tables, figures and one HTML page, for pooled runs."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

from ccl.analysis.history import History
from ccl.analysis.summary import METRICS
from ccl.analysis.tables import Table, as_markup
from ccl.errors import UserError
from ccl.export import network, paper, shape_report
from ccl.export.drawing import FORMATS, Drawing
from ccl.export.figures import figures
from ccl.research.compare import Group, pool
from ccl.research.layout import PLAIN, TableSpec, arrange, in_order
from ccl.research.study import Study
from ccl.settings.config import RunConfig
from ccl.shell import command_line, shareable
from ccl.store.run import Run
from ccl.version import __version__

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
STYLE = """
body { font: 15px/1.5 Arial, sans-serif; color: #1F2933; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #E4E7EB }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
caption { caption-side: bottom; text-align: left; color: #616E7C; padding: .5rem .6rem }
th, td { padding: .35rem .6rem; text-align: right; border-bottom: 1px solid #E4E7EB }
th { border-color: #1F2933 } td { white-space: nowrap }
th:first-child, td:first-child { text-align: left; white-space: normal; overflow-wrap: anywhere }
figure { margin: 2.5rem 0 } svg { display: block; max-width: 100%; height: auto; margin: .5rem auto }
pre { background: #F5F7FA; padding: .6rem; font-size: 12px; white-space: pre-wrap; overflow-wrap: anywhere }
th[colspan] { text-align: center } .warning { background: #FFF4E0; padding: .5rem .8rem }
summary { cursor: pointer } footer, .caveat { color: #616E7C } footer { margin-top: 2rem }
"""


def summary_csv(groups: Sequence[Group], layout: TableSpec = PLAIN) -> str:
    """A line for each result in the table, with all its metrics and the names of its row and column there."""
    grid, keys = arrange(groups, layout), [*METRICS, "train_seconds"]
    figures = [f"{key}_{part}" for key in keys for part in ("mean", "std")]
    rows = [
        [
            *(group.label, group.method, len(group.runs)),
            *(value for spread in map(group.spread, keys) for value in (spread.mean, spread.std)),
            *grid.names_of(group),
        ]
        for group in grid.groups
    ]
    return Table(["group", "method", "seeds", *figures, "row", "column"], rows).csv()


def runs_csv(groups: Sequence[Group]) -> str:
    rows = [
        [run.id, group.label, run.config.seed, *measures.values(), _command(run.config), order]
        for group in groups
        for run, measures, (_, order) in zip(group.runs, group.measures, group.repeats, strict=True)
    ]
    return Table(["run", "group", "seed", *METRICS, "train_seconds", "command", "order_seed"], rows).csv()


def accuracy_csv(groups: Sequence[Group]) -> str:
    """Every measured cell of every accuracy matrix, one to a row."""
    rows = [
        (run.id, label, run.config.seed, name, after, task, run.manifest.task_names[task - 1], value)
        for label, run, history in _members(groups)
        for name in run.manifest.networks
        for after, row in enumerate(history.matrix(name), 1)
        for task, value in enumerate(row, 1)
        if value is not None
    ]
    return Table(["run", "group", "seed", "network", "after_task", "task", "task_name", "accuracy"], rows).csv()


def commands(groups: Sequence[Group]) -> str:
    """A run that went on from others comes after them, also if they are not in the report."""
    configs: dict[str, RunConfig] = {}
    for run in (run for group in groups for run in group.runs):
        line = [*(RunConfig.stored(about.config) for about in run.manifest.ancestors), run.config]
        configs |= {later.parent or "": one for one, later in pairwise(line) if later.parent not in configs}
        configs[run.id] = run.config
    return "".join(f"# {name}\n{_command(config, for_sh=True)}\n" for name, config in configs.items())


def html(groups: Sequence[Group], table: Table, drawings: Mapping[str, Drawing], study: Study | None = None) -> str:
    """One page that loads nothing from anywhere."""
    drawn = {name: _captioned(drawing) for name, drawing in drawings.items()}
    body = ["<h1>CCL Lab report</h1>"]
    if study:
        body += ["<h2>Does shape help?</h2>", f"<p><strong>{as_markup(study.sentence())}</strong></p>"]
        body += [f'<p class="caveat">{as_markup(note)}</p>' for note in study.caveats()]
        body += [drawn.pop("paired-differences"), Table(study.table().headers, study.table().rows).html()]
    body += ["<h2>Results</h2>", *(f'<p class="warning">{as_markup(warning)}</p>' for warning in table.warnings)]
    body += [table.html(), *drawn.values(), "<h2>Runs, and how to repeat them</h2>"]
    for label, run, history in _members(groups):
        tasks = "; ".join(f"{task}: {name}" for task, name in enumerate(run.manifest.task_names, 1))
        machine = ", ".join(f"{key} {value}" for key, value in history.environment.items())
        body += [
            f"<details><summary>{as_markup(f'{label}, seed {run.config.seed}: {run.id}')}</summary>",
            f"<p>Tasks. {as_markup(tasks)}</p><p>Trained with {as_markup(machine)}.</p>",
            f"<pre>{as_markup(_command(run.config))}</pre></details>",
        ]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            f"<title>CCL Lab report</title><style>{STYLE}</style></head><body>",
            *body,
            f"<footer>Made by CCL Lab {__version__}.</footer></body></html>\n",
        ]
    )


def files(
    runs: Sequence[Run],
    study: Study | None = None,
    networks: bool = True,
    notify: Callable[[str], None] = lambda note: None,
    layout: TableSpec = PLAIN,
) -> Iterator[tuple[str, bytes]]:
    """The whole report, as relative paths and their contents. `notify` is told of warnings and omissions."""
    groups = in_order(pool(runs))
    if not groups:
        raise UserError("None of these runs is finished. `ccl resume RUN` finishes one.")
    kept = dict.fromkeys(run for group in groups for run in group.runs)
    for run in (run for run in runs if run not in kept):
        notify(f"Run {run.id} is left out: it {'repeats a seed' if run.status == 'finished' else 'is not finished'}.")
    table, drawings = paper.table(groups, layout), figures(groups, study) | shape_report.figures(groups, notify)
    for warning in table.warnings:
        notify(f"Warning: {warning}")

    shown = arrange(groups, layout).groups
    sheets = {"summary": summary_csv(groups, layout), "runs": runs_csv(shown), "accuracy": accuracy_csv(shown)}
    for name, text in sheets.items():
        yield f"{name}.csv", text.encode("utf-8-sig")  # without the mark, Excel garbles accents
    texts = {
        "table.tex": table.latex(),
        "report.html": html(groups, table, drawings, study),
        "commands.sh": commands(groups),
    }
    if study:
        texts["study.tex"] = study.table().latex()
    if networks:
        texts["networks/load_network.py"] = network.EXAMPLE
    yield from ((name, text.encode()) for name, text in texts.items())
    for name, drawing in drawings.items():
        yield from ((f"figures/{name}.{kind}", drawing.render(kind)) for kind in FORMATS)
    for run in kept if networks else ():
        try:
            yield f"networks/{run.id}{network.WEIGHTS_SUFFIX}", network.export_weights(run)
            yield f"networks/{run.id}{network.SUFFIX}", network.export_network(run)
        except UserError as error:
            notify(f"The network of run {run.id} is left out. {error}")


def _command(config: RunConfig, for_sh: bool = False) -> str:
    return command_line(map(shareable, shlex.split(config.command(for_sh=True))), for_sh)


def _captioned(drawing: Drawing) -> str:
    caption = f"<strong>{as_markup(drawing.title)}.</strong> {as_markup(drawing.note)}"
    return f"<figure><figcaption>{caption}</figcaption>{drawing.inline()}</figure>"


def _members(groups: Sequence[Group]) -> list[tuple[str, Run, History]]:
    return [(group.label, *member) for group in groups for member in zip(group.runs, group.histories, strict=True)]
