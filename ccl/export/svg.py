"""Just enough SVG for the exported figures: a canvas, and axes on it."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from ccl.analysis.tables import as_markup

WIDTH, MARGIN, LINE_HEIGHT = 640, 16, 15
INK, MUTED, GRID = "#1F2933", "#616E7C", "#E4E7EB"
LETTER_WIDTH = 6.6  # on the wide side for 12-pixel text, which cannot be measured here
# The corners and the turn of each marker's polygon. With many corners it is a circle.
MARKERS = ((24, 0.0), (4, 0.5), (3, 0.0), (4, 0.0), (3, 0.5))


def wrap(text: str, width: float) -> list[str]:
    return textwrap.wrap(text, int(width / LETTER_WIDTH)) or [""]


class Canvas:
    def __init__(self, title: str, subtitle: str) -> None:
        self.title = title
        self.parts: list[str] = []
        self.text(MARGIN, 26, title, size=15, weight="bold")
        self.top = self.lines(MARGIN, 44, wrap(subtitle, WIDTH), fill=MUTED) + 6  # where the drawing may begin

    def add(self, tag: str, content: str = "", **attributes: str | float) -> None:
        values = {key: value if isinstance(value, str) else f"{value:.5g}" for key, value in attributes.items()}
        written = " ".join(f'{key.replace("_", "-")}="{as_markup(value)}"' for key, value in values.items())
        self.parts.append(f"<{tag} {written}>{as_markup(content)}</{tag}>")

    def text(
        self, x: float, y: float, text: str, anchor: str = "start", size: int = 12, weight: str = "normal", **style: str
    ) -> None:
        self.add("text", text, x=x, y=y, text_anchor=anchor, font_size=size, font_weight=weight, **style)

    def lines(self, x: float, y: float, lines: Sequence[str], fill: str = INK) -> float:
        """Returns where a further line would go."""
        for row, line in enumerate(lines):
            self.text(x, y + row * LINE_HEIGHT, line, fill=fill)
        return y + len(lines) * LINE_HEIGHT

    def line(self, x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, stroke_width=width)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=colour)

    def marker(self, x: float, y: float, colour: str, kind: int = 0) -> None:
        corners, turn = MARKERS[kind % len(MARKERS)]
        radius = 5 if corners > 4 else 6.5
        angles = (2 * math.pi * (corner + turn) / corners for corner in range(corners))
        points = " ".join(f"{x + radius * math.sin(a):.1f},{y - radius * math.cos(a):.1f}" for a in angles)
        fill, stroke = ("white", colour) if kind // len(MARKERS) % 2 else (colour, "white")
        self.add("polygon", points=points, fill=fill, stroke=stroke, stroke_width=1.2)

    def finish(self, bottom: float) -> str:
        height = math.ceil(bottom + MARGIN / 2)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img" '
                f'viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" fill="{INK}">',
                f"<title>{as_markup(self.title)}</title>",
                f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
                *self.parts,
                "</svg>\n",
            ]
        )


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]

    @staticmethod
    def around(title: str, values: Sequence[float], floor: float = -math.inf, ceiling: float = math.inf) -> "Axis":
        """Round ticks that take in the values with some room, but pass neither limit."""
        room = 0.06 * (max(values) - min(values)) or 0.05 * abs(values[0]) or 1
        low, high = max(min(values) - room, floor), min(max(values) + room, ceiling)
        unit = 10 ** math.floor(math.log10((high - low) / 7))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (unit * factor) <= 7)
        return Axis(title, [step * tick for tick in range(math.floor(low / step), math.ceil(high / step) + 1)])

    def share(self, value: float) -> float:
        return min(max((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 0), 1)


class Plot:
    """A grid on a canvas. Without `up`, its rows are the caller's to place."""

    def __init__(self, canvas: Canvas, across: Axis, up: Axis | None, height: float = 280, left: float = 64) -> None:
        self.across, self.up, self.left, self.right = across, up, left, WIDTH - 2 * MARGIN
        self.top, self.bottom = canvas.top, canvas.top + height
        for tick in across.ticks:
            canvas.line(self.x(tick), self.top, self.x(tick), self.bottom, GRID)
            canvas.text(self.x(tick), self.bottom + 18, f"{tick:,.8g}", "middle", fill=MUTED)
        canvas.text((left + self.right) / 2, self.bottom + 38, across.title, "middle")
        if up:
            for tick in up.ticks:
                canvas.line(left, self.y(tick), self.right, self.y(tick), GRID)
                canvas.text(left - 10, self.y(tick) + 4, f"{tick:,.8g}", "end", fill=MUTED)
            canvas.text(-(self.top + self.bottom) / 2, 24, up.title, "middle", transform="rotate(-90)")

    def x(self, value: float) -> float:
        return self.left + self.across.share(value) * (self.right - self.left)

    def y(self, value: float) -> float:
        assert self.up
        return self.bottom - self.up.share(value) * (self.bottom - self.top)
