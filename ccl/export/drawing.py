"""A figure that is drawn only when it is asked for, as PDF or SVG."""

import io
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Format = Literal["pdf", "svg"]
FORMATS: tuple[Format, ...] = ("pdf", "svg")

WIDTH = 6.5  # inches: the text of a one-column paper
INK, MUTED, GRID = "#1F2933", "#616E7C", "#E4E7EB"
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "svg.fonttype": "none",  # text stays text, to be searched and edited
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "ccl",  # with no date either, the same results give the same bytes
    "savefig.dpi": 300,
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "axes.titlesize": 8.5,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
}
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}

# Matplotlib's settings belong to the process, and the app draws from one thread for each visitor.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Drawing:
    title: str
    note: str  # how to read it. A paper has its own captions, so neither is drawn into the figure
    paint: Callable[["Figure"], None]
    _rendered: dict[Format, bytes] = field(default_factory=dict)

    def render(self, kind: Format) -> bytes:
        if kind not in self._rendered:
            self._rendered[kind] = self._draw(kind, metadata={"Title": self.title, **UNDATED[kind]})
        return self._rendered[kind]

    def png(self, dpi: int) -> bytes:
        return self._draw("png", dpi=dpi)

    def _draw(self, kind: str, **options: Any) -> bytes:
        from matplotlib import style
        from matplotlib.figure import Figure

        out = io.BytesIO()
        with _ONE_AT_A_TIME, style.context(["default", STYLE]):
            self.paint(figure := Figure())
            figure.savefig(out, format=kind, **options)
        return out.getvalue()

    def inline(self) -> str:
        """The SVG element alone, for an HTML page."""
        svg = self.render("svg").decode()
        return svg[svg.index("<svg") :]
