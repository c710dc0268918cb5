"""What goes on inside a method, beside its heatmap. The kind of its reports picks the view, so plug-ins get one too."""

from collections.abc import Sequence
from html import escape

from app import sheet
from app.charts import mechanisms
from app.charts.plot import plot
from app.text import notice, sentence
from app.watch import diagram
from app.watch.measurements import heatmap
from app.watch.moment import Moment, headline
from ccl.analysis.palette import task_colour
from ccl.mechanisms import RIGHT_ANGLE, Dream, Importance, Ownership
from ccl.methods.base import Method
from ccl.store.run import Run
from ccl.training.evaluation import spread_rows

OWNERSHIP = "Which {} each task uses: strong where it is the first, pale where it borrows an earlier task's."
IMPORTANCE = "Each dot is one weight. Those on the right matter most to the earlier tasks, and should move least."
ANGLES = "The angle between the new gradient and the remembered one. Above 90° a step would hurt, and is corrected."
DREAMS = "What the generator makes of each class, after each task."
DREAM_ROWS = 6


def has_one(run: Run) -> bool:
    reports = run.config.method_type.mechanism is not Method.mechanism or bool(run.history().mechanisms)
    return reports or diagram.suits(run)


def beside_heatmaps(moments: Sequence[Moment]) -> None:
    for moment in moments:
        if has_one(moment.run):
            headline(moment)
            scores, inside = sheet.columns([2, 3] if diagram.suits(moment.run) else [1, 1])
            with scores:
                sentence("Accuracy (%) on each task.")
                heatmap(moment)
            with inside:
                draw(moment)
    if plain := [moment.title for moment in moments if not has_one(moment.run)]:
        sheet.caption(f"No mechanism is reported by {', '.join(plain)}.")


def draw(moment: Moment) -> None:
    events = moment.history.mechanisms
    if diagram.suits(moment.run) and not events:
        return diagram.draw(moment)
    asked = moment.run.config.method_type.mechanism
    note = "" if asked is Method.mechanism else " ".join((asked.__doc__ or "").split())
    if not events:
        return notice(f"There is nothing to show {'in this run' if moment.history.final else 'yet'}. {note}")
    report = events[-1]["report"]
    match report["kind"]:
        case "ownership":
            _ownership(moment, report)
        case "importance":
            _importance(moment, report)
        case "angles":
            _angles(moment)
        case "dreams":
            _dreams(moment)
    if note:
        sheet.caption(note)


def _ownership(moment: Moment, report: Ownership) -> None:
    words = OWNERSHIP.format(report["of"])
    sentence(words)
    plot(mechanisms.ownership(report, len(moment.run.manifest.tasks)), f"ownership-{moment.key}", words)
    free = max(1 - sum(report["owned"]), 0)
    shares = "".join(
        f'<span style="width:{share:.2%};background:{task_colour(task)}" title="task {task + 1}: {share:.1%}">'
        f"{f'{task + 1}: {share:.0%}' if share >= 0.15 else task + 1 if share >= 0.03 else ''}</span>"
        for task, share in enumerate(report["owned"])
    )
    sheet.html(f'<div class="shares"><div>{shares}</div><b>{free:.0%} free</b></div>')


def _importance(moment: Moment, report: Importance) -> None:
    events = moment.history.mechanisms
    reports = [event["report"] for event in events if event["report"]["kind"] == "importance"]
    furthest = max((distance for one in reports for distance in one["distance"]), default=0)
    sentence(IMPORTANCE)
    plot(mechanisms.importance(report, events[-1]["task"], furthest), f"importance-{moment.key}", IMPORTANCE)


def _angles(moment: Moment) -> None:
    degrees = moment.history.angles()
    corrected = sum(angle > RIGHT_ANGLE for angle in degrees.values())
    sentence(f"{ANGLES} That was {corrected:,} of the {len(degrees):,} steps shown.")
    plot(mechanisms.angles(moment.run.manifest, degrees), f"angles-{moment.key}", ANGLES)


def _dreams(moment: Moment) -> None:
    by_task = {
        event["task"]: {dream["output"]: dream for dream in event["report"]["classes"]}
        for event in moment.history.mechanisms
        if event["report"]["kind"] == "dreams"
    }
    outputs = list(dict.fromkeys(output for dreams in by_task.values() for output in dreams))
    names = [escape(_output_name(moment.run, output)) for output in outputs]
    rows = ["<th></th>" + "".join(f'<th title="{name}">{name}</th>' for name in names)]
    tasks = list(by_task)
    for task in (tasks[row] for row in spread_rows(len(tasks), DREAM_ROWS)):
        cells = (_dream(by_task[task].get(output), name) for output, name in zip(outputs, names, strict=True))
        rows.append(f'<th style="color:{task_colour(task)}">{task + 1}</th>{"".join(cells)}')
    sentence(DREAMS)
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    sheet.html(f'<div class="scroll"><table class="dreams" style="--classes:{len(outputs)}">{table}</table></div>')


def _dream(dream: Dream | None, name: str) -> str:
    if dream is None:
        return "<td></td>"
    if not dream["picture"]:
        return '<td class="lost">lost</td>'
    image = f'<img class="pixels" alt="A generated {name}" src="data:image/png;base64,{escape(dream["picture"])}">'
    return f'<td title="{dream["share"]:.0%} of the generated images">{image}</td>'


def _output_name(run: Run, output: int) -> str:
    about = run.manifest
    shared = run.config.scenario == "domain" and about.tasks[0] != about.tasks[-1]  # known by its place in its task
    return f"class {output + 1}" if shared or output >= len(about.classes) else about.classes[output]
