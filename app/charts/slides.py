"""A sheet as a file for slides: SVG, PDF, or one frame of a GIF. Matplotlib paints what the browser would.

It knows the few kinds of HTML, SVG and Plotly figures that the live views are made of.
"""

import base64
import html
import io
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from html.parser import HTMLParser
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element, TreeBuilder

import numpy as np
from PIL import Image

from app.sheet import Part
from ccl.analysis.tables import printable
from ccl.export.drawing import GRID, INK, MUTED, Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, MARGIN, GAP, TYPE = 1280, 24, 24, 15  # in points
LETTER, LINE = 0.6, 1.5  # of the type's size: about the width of a letter, and the height of a line
CELLS = {"right": "#CFE4F0", "wrong": "#F6DCC7"}
DASHES = {"solid": "-", "dot": ":", "dashdot": "-.", "longdashdot": "-."}
FRAME_DPI, FRAME_MS, LAST_FRAME_MS = 72, 400, 4000


def slide(title: str, parts: Sequence[Part]) -> Drawing:
    return Drawing(title, "", lambda figure: _Slide(figure).paint(parts))


def animation(frames: Iterable[Sequence[Part]]) -> bytes:
    drawn = [Image.open(io.BytesIO(slide("", parts).png(FRAME_DPI))) for parts in frames]
    blank = Image.new("RGB", (WIDTH, max(frame.height for frame in drawn)), "white")
    film = [blank.copy() for _ in drawn]
    for page, frame in zip(film, drawn, strict=True):
        page.paste(frame)
    out, durations = io.BytesIO(), [FRAME_MS] * (len(film) - 1) + [LAST_FRAME_MS]
    film[0].save(out, "gif", save_all=True, append_images=film[1:], duration=durations, loop=0)
    return out.getvalue()


class _Markup(HTMLParser):
    def __init__(self, markup: str) -> None:
        super().__init__()
        self.tree = TreeBuilder()
        self.feed(f"<div>{markup}</div>")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tree.start(tag, {name: value or "" for name, value in attrs})
        if tag == "img":
            self.tree.end(tag)

    def handle_endtag(self, tag: str) -> None:
        self.tree.end(tag)

    def handle_data(self, data: str) -> None:
        self.tree.data(data)


def _words(node: Element) -> str:
    return " ".join(" ".join(node.itertext()).split())


def _colour_in(node: Element) -> str:
    return next(iter(re.findall("#[0-9A-Fa-f]{6}", node.get("style", ""))), INK)


class _Slide:
    """Each method takes the top left corner and the width that it may use, and gives the height where it ends."""

    def __init__(self, figure: "Figure") -> None:
        self.figure, self.page = figure, figure.add_axes((0, 0, 1, 1))
        self.plots: list[Callable[[float], None]] = []  # they are placed once the slide's height is known

    def paint(self, parts: Sequence[Part]) -> None:
        height = self.parts(parts, MARGIN, MARGIN, WIDTH - 2 * MARGIN) + MARGIN
        self.figure.set_size_inches(WIDTH / 72, height / 72)
        self.page.set(xlim=(0, WIDTH), ylim=(height, 0))
        self.page.set_axis_off()
        for place in self.plots:
            place(height)

    def parts(self, parts: Sequence[Part], x: float, y: float, width: float) -> float:
        for part in parts:
            if "columns" in part:
                shares = np.array(part["widths"]) / sum(part["widths"]) * (width + GAP)
                columns = zip(part["columns"], x + shares.cumsum() - shares, shares - GAP, strict=True)
                y = max(self.parts(inner, left, y, share) for inner, left, share in columns)
            elif "figure" in part:
                y = self.plot(part["figure"], x, y, width)
            else:
                y = self.node(_Markup(part["html"]).tree.close(), x, y, width)
        return y

    def node(self, node: Element, x: float, y: float, width: float) -> float:
        kinds = node.get("class", "").split()
        if node.tag == "style":
            return y
        if node.tag in ("svg", "table"):
            return (self.svg if node.tag == "svg" else self.table)(node, x, y, width) + 8
        if "runner" in kinds:
            return self.headline(node, x, y, width)
        if "tasks" in kinds:
            across = min(len(node), 10)
            for first in range(0, len(node), across):
                cards = enumerate(node[first : first + across])
                y = max(self.node(card, x + place * width / across, y, width / across - 8) for place, card in cards)
            return y + 8
        if "task" in kinds:
            self.rect(x, y, width, 4, _colour_in(node))
            y += 7
            for number in node.iter("b"):  # a slide's line has one weight, and a task's name may begin with a digit
                number.text = f"{number.text}:"
        if node.tag == "img" or "stored" in kinds:
            return self.images(list(node.iter("img")), x, y, width)
        if node.tag == "div" and any(child.tag not in ("b", "span") for child in node):
            for child in node:
                y = self.node(child, x, y, width)
            return y
        if node.tag == "button":  # a heading of the overview
            return self.paragraph(": ".join(map(_words, node)), x, y, width, 14, weight="bold") + 4
        return self.paragraph(_words(node), x, y, width) + 4

    def text(self, words: str, x: float, y: float, size: float = TYPE, **look: Any) -> None:
        self.page.text(x, y, printable(words), {"fontsize": size, "va": "center"} | look)

    def paragraph(self, words: str, x: float, y: float, width: float, size: float = TYPE, **look: Any) -> float:
        lines = textwrap.wrap(words, max(int(width / size / LETTER), 1))
        for row, line in enumerate(lines):
            self.text(line, x + width / 2 * (look.get("ha") == "center"), y + (row + 0.5) * LINE * size, size, **look)
        return y + len(lines) * LINE * size

    def rect(self, x: float, y: float, width: float, height: float, colour: Any, **look: Any) -> None:
        self.page.fill([x, x + width, x + width, x], [y, y, y + height, y + height], **{"fc": colour, "lw": 0} | look)

    def image(self, source: str, x: float, y: float, height: float, most: float = WIDTH, alpha: float = 1) -> float:
        """Gives its width."""
        picture = Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))).convert("RGB")
        scale = min(height / picture.height, most / picture.width)
        extent = (x, x + scale * picture.width, y + scale * picture.height, y)
        self.page.imshow(picture, extent=extent, aspect="auto", interpolation="none", alpha=alpha, zorder=2)
        return scale * picture.width

    def images(self, nodes: Sequence[Element], x: float, y: float, width: float, side: int = 36) -> float:
        across = max(int(width // (side + 2)), 1)
        for place, node in enumerate(nodes):
            row, column = divmod(place, across)
            self.image(
                node.attrib["src"],
                x + column * (side + 2),
                y + row * (side + 2),
                side,
                width if len(nodes) == 1 else side,
            )
        return y + -(-len(nodes) // across) * (side + 2)

    def headline(self, node: Element, x: float, y: float, width: float) -> float:
        said = {span.attrib["class"].split()[0]: _words(span) for span in node.iter("span")}
        self.text(said["score"], x + width, y + 15, 20, ha="right", weight="bold")
        y = self.paragraph(said["name"], x, y, width - 90, 20, weight="bold", color=_colour_in(node))
        small = " · ".join(filter(None, [said["state"].partition(" · ")[0], said.get("measure")]))
        y = self.paragraph(small, x, y, width, 12, color=MUTED)
        self.rect(x, y + 2, width, 3, _colour_in(node))
        return y + 12

    def table(self, node: Element, x: float, y: float, width: float) -> float:
        rows, size = [list(row) for row in node.iter("tr")], 13
        letters = [max(len(_words(row[at])) for row in rows if at < len(row)) for at in range(max(map(len, rows)))]
        shares = np.clip(letters, 8, 90) + 2.0
        shares *= width / shares.sum()
        size = min(size, max(int(width / LETTER / (sum(letters) + len(letters))), 9))
        for row in rows:
            cells, bottom = list(zip(row, x + shares.cumsum() - shares, shares, strict=False)), y
            for cell, left, share in cells:
                kind = cell.get("class", "")
                if (picture := cell.find("img")) is not None:
                    side = min(share - 4, 60)
                    self.image(picture.attrib["src"], left + (share - side) / 2, y + 2, side, side)
                    bottom = max(bottom, y + side + 4)
                look = {"ha": "left" if cell is row[0] or kind == "prose" else "center"}
                look |= {"weight": "bold"} if cell.tag == "th" or kind == "total" else {}
                look |= {"color": "#A0A8B0"} if kind == "untaught" else {}
                bottom = max(bottom, self.paragraph(_words(cell), left, y + 2, share, size, **look) + 2)
            for cell, left, share in cells:
                if colour := CELLS.get(cell.get("class", "")):
                    self.rect(left + 1, y + 1, share - 2, bottom - y - 2, colour)
            y = bottom
        return y

    def svg(self, node: Element, x: float, y: float, width: float) -> float:
        *_, across, down = map(float, node.attrib["viewbox"].split())
        scale = min(width / across, 1.2)

        def paint(shape: Element, alpha: float) -> None:
            def number(name: str, origin: float = 0) -> float:
                return origin + scale * float(shape.get(name, 0))

            colour = shape.get("fill", shape.get("stroke", "")).replace("currentColor", INK)
            left, top, line = number("x", x), number("y", y), number("stroke-width")
            match shape.tag:
                case "text":
                    look = {"ha": "left" if shape.get("text-anchor") == "start" else "center", "va": "baseline"}
                    look |= {"weight": "bold" if shape.get("font-weight") == "700" else "normal", "color": colour}
                    self.text(_words(shape), left, top, 0.82 * number("font-size"), alpha=alpha, **look)  # a wider face
                case "rect":
                    fill = (colour, alpha * float(shape.attrib["fill-opacity"]))
                    self.rect(left, top, number("width"), number("height"), fill, ec=(colour, alpha), lw=line)
                case "image":
                    self.image(shape.attrib["href"], left, top, number("height"), number("width"), alpha)
                case "line":
                    ends = [number("x1", x), number("x2", x)], [number("y1", y), number("y2", y)]
                    dashes = "--" if shape.get("stroke-dasharray") else "-"
                    self.page.plot(*ends, dashes, color=colour, lw=line, alpha=alpha, solid_capstyle="butt")
                case "polygon":
                    corners = np.array([pair.split(",") for pair in shape.attrib["points"].split()], float)
                    self.page.fill(*(corners * scale + (x, y)).T, color=colour, lw=0, alpha=alpha)
            for child in shape:
                if opacity := alpha * float(child.get("opacity", 1)):
                    paint(child, opacity)

        paint(node, 1)
        return y + scale * down

    def plot(self, figure: dict[str, Any], x: float, y: float, width: float) -> float:
        layout = figure["layout"]
        named = any("<br>" in str(text) for text in layout["xaxis"].get("ticktext", ()))
        left, below = 66 if "title" in layout["yaxis"] else 46, 24 + 22 * ("title" in layout["xaxis"]) + 30 * named
        above, height = 8 + 36 * bool(layout.get("showlegend")), 1.2 * layout["height"]

        def place(page: float) -> None:
            box = (x + left) / WIDTH, 1 - (y + height - below) / page, (width - left - 12) / WIDTH
            _chart(self.figure.add_axes((*box, (height - below - above) / page)), figure, width - left)

        self.plots.append(place)
        return y + height + 6


def _plain(label: object) -> str:
    text = re.sub("</?b>", "", str(label).replace("</b> ", ": "))
    return "\n".join(printable(html.unescape(line)) for line in text.split("<br>"))


def _rgba(colour: str) -> Any:
    if not colour.startswith("rgba"):
        return colour
    *channels, alpha = map(float, colour[5:-1].split(","))
    return (*(channel / 255 for channel in channels), alpha)


def _chart(axes: "Axes", figure: dict[str, Any], width: float) -> None:
    layout = figure["layout"]
    for trace in figure["data"]:
        _trace(axes, trace, width)
    for shape in layout.get("shapes", ()):
        if shape["type"] == "rect":
            axes.axvspan(shape["x0"], shape["x1"], color=shape["fillcolor"], alpha=shape["opacity"], lw=0, zorder=0)
        else:
            axes.axhline(shape["y0"], color=MUTED, ls="--", label=shape.get("name"))
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        about = layout[f"{name}axis"]
        if about.get("type") == "log":
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_formatter("{x:g}")  # the usual one writes mathematics, which a Drawing turns off
            axis.set_minor_formatter("")
        elif "tickvals" in about:
            labels = [_plain(text) for text in about.get("ticktext", about["tickvals"])]
            widest = max((len(line) for label in labels for line in label.split("\n")), default=1)
            size = min(12, width / max(len(labels), 1) / widest / LETTER) if name == "x" else 12
            axis.set_ticks(about["tickvals"], labels, fontsize=size)
        else:
            axis.set_major_formatter("{x:.0%}" if "tickformat" in about else "{x:g}" + about.get("ticksuffix", ""))
        if "tickvals" not in about:
            axis.set_tick_params(labelsize=12)
        if about.get("showticklabels") is False:
            axis.set_ticks([])
        if "range" in about:
            axes.set(**{f"{name}lim": about["range"]})
        axis.set_label_text(_plain(about.get("title", {}).get("text", "")), fontsize=13)
    if layout["yaxis"].get("showgrid", True):
        axes.yaxis.grid(color=GRID)
    if layout.get("showlegend") and axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=max(int(width // 170), 1), fontsize=11, borderpad=0)


def _trace(axes: "Axes", trace: dict[str, Any], width: float) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    x, y, marker = trace["x"], trace["y"], trace.get("marker", {})
    if trace.get("type") == "heatmap":
        shades = LinearSegmentedColormap.from_list(
            "", [(at, _rgba(colour)) for at, colour in trace["colorscale"]], 1024
        )
        cells = np.array(trace["z"], float)
        edges = [
            places if len(places) > count else np.arange(count + 1) + 0.5
            for places, count in zip((x, y), cells.shape[::-1], strict=True)
        ]
        mesh = axes.pcolormesh(
            *edges, cells, cmap=shades, vmin=trace["zmin"], vmax=trace["zmax"], ec="white", lw=trace["xgap"] / 2
        )
        if trace["showscale"]:
            axes.figure.colorbar(mesh, ax=axes, fraction=0.1, pad=0.02, format="{x:g}%").ax.tick_params(labelsize=12)
        for row, column in np.argwhere(~np.isnan(cells)) if trace.get("texttemplate") else ():
            ink = "white" if cells[row, column] > trace["meta"]["white_above"] else "black"
            size = min(18, width / len(x) / 2.6)
            axes.text(x[column], y[row], trace["text"][row][column], ha="center", va="center", color=ink, size=size)
    elif trace.get("type") == "bar":
        axes.bar(x, y, color=marker["color"])
    elif trace["mode"] == "lines":
        line = trace["line"]
        dash, label = DASHES.get(line.get("dash", "solid"), "--"), _plain(trace["name"])
        axes.plot(x, np.array(y, float), label=label, color=line["color"], lw=line.get("width", 2), ls=dash)
    elif x:
        shape = "D" if marker.get("symbol") == "diamond" else "o"
        axes.scatter(
            x, y, marker["size"] ** 2, marker["color"], marker=shape, label=trace.get("name"), clip_on=False, zorder=3
        )
        for across, up, text in zip(x, y, trace.get("text", ()), strict=False):
            axes.text(across, up, text, color="white", fontsize=11, ha="center", va="center", zorder=4)
