"""CCL at work: the paper's architecture as an SVG picture, filled in from one moment of a run."""

import math
from html import escape

import numpy as np

from app import sheet
from app.watch import images
from app.watch.moment import Moment
from ccl.analysis.metrics import mean
from ccl.analysis.palette import task_colour
from ccl.errors import UserError
from ccl.inspection import insides
from ccl.inspection.insides import Insides
from ccl.inspection.snapshot import snapshot
from ccl.methods.ccl import CCL
from ccl.store.run import Run

Point = tuple[float, float]
WIDTH, HEIGHT, BOX_WIDTH, BOX_HEIGHT = 720, 370, 196, 100
BLUE, ORANGE, PURPLE, GREY = "#2B8FD0", "#D55E00", "#9A6FD0", "#888888"
THINNEST, THICKEST = 1.5, 16
ABSENT = 0.22  # the opacity of a part that an ablation leaves out
LEGEND = "A purple arrow is as thick as its loss."
LEFT, MIDDLE, RIGHT = 2, 222, 522


def suits(run: Run) -> bool:
    return issubclass(run.config.method_type, CCL)


def draw(moment: Moment) -> None:
    about, seen = moment.run.manifest, _insides(moment)
    has = about.networks.__contains__
    y = 2 if has("vote") else 135  # of the semantic memory
    boxes = {"working": (MIDDLE, 2), "shape": (MIDDLE, 268), "semantic": (RIGHT, y)}
    edge = MIDDLE + BOX_WIDTH
    parts = [
        _inputs(moment, seen),
        _part("average", has("semantic"), _arrow((edge, 24), (RIGHT, y + 16), dashed=True), _average_label(y)),
        *_sharing(moment, y),
    ]
    if has("vote"):
        boxes |= {"outline": (RIGHT, 268), "vote": (RIGHT, 135)}
        centre = RIGHT + BOX_WIDTH / 2
        parts += [_arrow((edge, 346), (RIGHT, 346), dashed=True), _text(470, 334, "average", 17)]
        parts += [_arrow((centre, 102), (centre, 135)), _arrow((centre, 268), (centre, 235))]
    parts += [_part(name, has(name), _network(moment, name, box, seen)) for name, box in boxes.items()]
    sheet.html(
        f'<svg class="diagram" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="The networks of CCL">'
        f"{''.join(parts)}</svg>"
    )
    words = f"Inside {moment.run.config.method_type.title}. {LEGEND}"
    sheet.caption(f"{words} Answers at step {seen.step:,}." if seen else words)


def _insides(moment: Moment) -> Insides | None:
    """None without weights or images. The losses and the accuracies after each task are still known then."""
    run, history = moment.run, moment.history
    if kept := insides.recorded(run, history.step):
        return kept
    try:
        with images.inference():
            learner = moment.snapshot()
            if learner and moment.caption and learner.step > history.step:  # played back: the last task that has ended
                learner = snapshot(run, max(history.results)) if history.results else None
            return insides.of(learner) if learner else None
    except UserError:
        return None


def _inputs(moment: Moment, seen: Insides | None) -> str:
    config, has_shape = moment.run.config, "shape" in moment.run.manifest.networks
    image, edges, *stored = seen.pictures if seen else ["", ""]
    view = str(config.params["shape_filter"]) if has_shape else "sobel"
    kept = f"Buffer: {seen.stored:,} of {config.buffer_size:,}" if seen else f"Buffer of {config.buffer_size:,}"
    shelf = [
        _rect(x, y, 28, 28, task_colour(task), 1, radius=3) + _image(x + 2, y + 2, 24, picture)
        for place, (picture, task) in enumerate(zip(stored, seen.stored_tasks if seen else [], strict=True))
        for x, y in [(LEFT + place % 6 * 29.5, 153 + place // 6 * 29.5)]
    ]
    truth = _text(LEFT, 120, _short(seen.truth, 16), 19, "start", bold=True) if seen else ""
    return "".join(
        [
            _part("image", True, _image(LEFT, 2, 98, image), truth, _arrow((106, 52), (MIDDLE, 52))),
            _text(160, 40, "image", 17),
            _part(
                "edges",
                has_shape,
                _image(LEFT, 270, 98, edges),
                _arrow((106, 318), (MIDDLE, 318)),
                _text(160, 344, "image" if view == "rgb" else _short(view.capitalize(), 12), 17),
            ),
            _part(
                "buffer",
                config.buffer_size > 0,
                _rect(LEFT, 153, 176, 87, GREY, 0.15, radius=3),
                *shelf,
                _text(LEFT, 147, kept, 17, "start"),
                _arrow((184, 180), (MIDDLE + 14, 104)),
            ),
            _part("replay", config.buffer_size > 0 and has_shape, _arrow((184, 205), (MIDDLE + 14, 266))),
        ]
    )


def _sharing(moment: Moment, y: float) -> list[str]:
    """One scale serves the whole run, so that arrows can be compared from one moment to the next."""
    params, edge = moment.run.config.params, MIDDLE + BOX_WIDTH
    has = moment.run.manifest.networks.__contains__
    mutual = has("shape") and bool(params["mutual_sharing"])
    taught = has("semantic") and moment.run.config.buffer_size > 0  # it teaches on stored images only
    level = y < 100
    arrows: dict[str, tuple[bool, Point, Point, Point]] = {  # whether it is there, its ends, and its figure's place
        "shape ← working": (mutual, (305, 104), (305, 266), (268, 192)),
        "working ← shape": (mutual, (345, 266), (345, 104), (382, 192)),
        "working ← semantic": (taught, (RIGHT, y + 56), (edge, 68), (470, 94) if level else (444, 160)),
        "shape ← semantic": (taught and has("shape"), (RIGHT, y + 84), (edge, 300), (478, 262 if level else 300)),
    }
    now = moment.history.losses[-1]["losses"] if moment.history.losses else {}
    # The few spikes at the start of a task would make all other arrows thin, so they are cut off.
    terms = [
        event["losses"][name] for event in moment.run.history().losses for name in arrows if name in event["losses"]
    ]
    largest = float(np.quantile(terms or [0], 0.95)) or 1
    parts = []
    for name, (present, start, end, place) in arrows.items():
        loss = now.get(name)
        width = THINNEST + (THICKEST - THINNEST) * min((loss or 0) / largest, 1)
        figure = "" if loss is None else _text(*place, f"{loss:#.2g}" if loss < 1 else f"{loss:.3g}", 17, colour=PURPLE)
        parts.append(_part(name, present, _arrow(start, end, width, PURPLE if present else GREY), figure))
    return parts


def _average_label(y: float) -> str:
    return _text(470, 14, "average", 17) if y < 100 else _text(466, 66, "slow average", 17, "start")


def _network(moment: Moment, name: str, corner: Point, seen: Insides | None) -> str:
    about, title, (x, y) = moment.run.manifest, moment.run.config.network_title(name), corner
    centre = x + BOX_WIDTH / 2
    if name not in about.networks:
        frame = _rect(x, y, BOX_WIDTH, BOX_HEIGHT, GREY, 0.15, outline=2)
        return frame + _text(centre, y + 44, title, 21, bold=True) + _text(centre, y + 72, "left out", 19)
    parts = [_rect(x, y, BOX_WIDTH, BOX_HEIGHT, BLUE, 0.12, outline=4 if name == about.predictor else 1.5)]
    if name == "semantic" and seen:  # assets/web/sheet.js lights it when the checksum changes
        glow = _rect(x, y, BOX_WIDTH, BOX_HEIGHT, BLUE, 0.4)
        parts.append(f'<g opacity="0" data-pulse="{seen.memory}">{glow}</g>')
    parts.append(_text(centre, y + 27, title, 21, bold=True))
    if seen:
        right = seen.answers[name] == seen.truth
        answer = f"{'✓' if right else '✗'} {_short(seen.answers[name], 14)}"
        parts.append(_text(centre, y + 58, answer, 23, colour=BLUE if right else ORANGE, bold=True))
    parts.append(_text(centre, y + (87 if seen else 70), _accuracy(moment, name, seen), 20))
    if name == about.predictor == "semantic":
        parts.append(_text(centre, y + BOX_HEIGHT + 22, "gives the final answer", 17))
    return "".join(parts)


def _accuracy(moment: Moment, network: str, seen: Insides | None) -> str:
    scores = moment.reading("accuracy", network) or []
    known = [score for score in scores if score is not None]
    results = moment.history.results
    if moment.settled or network == moment.run.manifest.predictor:
        value = mean(known)
    elif results and (not seen or seen.step <= results[max(results)]["step"]):  # its weights know fewer tasks
        value = mean(score for score in results[max(results)]["networks"][network]["accuracy"] if score is not None)
        return "" if value is None else f"{value:.0f}% after task {max(results) + 1}"
    else:  # within a task, training scores only the network that predicts
        value = seen.accuracy[network] if seen else None
    if value is None:
        return ""
    figure = f"{'' if moment.settled else '≈'}{value:.0f}%"
    return f"accuracy {figure}" if len(known) == len(scores) else f"{figure} on {len(known)} of {len(scores)} tasks"


def _short(name: str, length: int) -> str:
    return name if len(name) <= length else name[: length - 1] + "…"


def _part(name: str, present: bool, *content: str) -> str:
    return f'<g data-part="{name}" opacity="{1 if present else ABSENT}">{"".join(content)}</g>'


def _text(
    x: float, y: float, words: str, size: int, anchor: str = "middle", colour: str = "currentColor", bold: bool = False
) -> str:
    look = f'font-size="{size}" font-weight="{700 if bold else 400}" text-anchor="{anchor}" fill="{colour}"'
    return f'<text x="{x:g}" y="{y:g}" {look}>{escape(words)}</text>'


def _rect(
    x: float, y: float, width: float, height: float, colour: str, fill: float, outline: float = 0, radius: int = 10
) -> str:
    look = f'rx="{radius}" fill="{colour}" fill-opacity="{fill}" stroke="{colour}" stroke-width="{outline}"'
    return f'<rect x="{x:g}" y="{y:g}" width="{width}" height="{height}" {look}/>'


def _image(x: float, y: float, side: int, png: str) -> str:
    if not png:
        return _rect(x, y, side, side, GREY, 0.15, radius=3)
    return f'<image x="{x:g}" y="{y:g}" width="{side}" height="{side}" href="data:image/png;base64,{escape(png)}"/>'


def _arrow(start: Point, end: Point, width: float = 2.5, colour: str = GREY, dashed: bool = False) -> str:
    length, head = math.dist(start, end), 9 + 0.8 * width
    along = [(to - source) / length for source, to in zip(start, end, strict=True)]
    x, y = end[0] - head * along[0], end[1] - head * along[1]
    wing_x, wing_y = -along[1] * head * 0.65, along[0] * head * 0.65
    look = f'stroke="{colour}" stroke-width="{width:.1f}"' + ' stroke-dasharray="7 5"' * dashed
    corners = f"{end[0]:g},{end[1]:g} {x + wing_x:.1f},{y + wing_y:.1f} {x - wing_x:.1f},{y - wing_y:.1f}"
    shaft = f'<line x1="{start[0]:g}" y1="{start[1]:g}" x2="{x:.1f}" y2="{y:.1f}" {look}/>'
    return f'{shaft}<polygon points="{corners}" fill="{colour}"/>'
