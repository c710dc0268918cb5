"""A table as CSV, LaTeX or HTML. Whatever a cell's text looks like, it stays text."""

import csv
import html
import io
from collections.abc import Sequence
from dataclasses import dataclass

Cell = str | float | None

FORMULA_STARTS = ("=", "+", "-", "@")
LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a row's \\ these would be read as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)


def printable(text: str) -> str:
    """One line, without the control characters that XML and LaTeX forbid."""
    return "".join(character if character.isprintable() else " " for character in text)


def as_markup(text: str) -> str:
    return html.escape(printable(text))


def as_latex(text: str) -> str:
    return printable(text).translate(LATEX).replace("--", "-{}-").replace("--", "-{}-")  # twice, for ---


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""

    def texts(self) -> list[list[str]]:
        return [["n/a" if cell is None else str(cell) for cell in row] for row in self.rows]

    def csv(self) -> str:
        """Undefined cells are empty. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

        def safe(cell: Cell) -> Cell:
            return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell

        out = io.StringIO()
        # All text is quoted, for the spreadsheets that also split at semicolons.
        csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(map(safe, row) for row in (self.headers, *self.rows))
        return out.getvalue()

    def latex(self) -> str:
        header, *rows = ("    " + " & ".join(map(as_latex, row)) + r" \\" for row in (self.headers, *self.texts()))
        lines = [
            r"% Needs \usepackage{booktabs}",
            r"\begin{table}",
            r"  \centering\small",
            rf"  \caption{{{as_latex(self.caption)}}}",
            rf"  \begin{{tabular}}{{l{'r' * (len(self.headers) - 1)}}}",
            r"    \toprule",
            header,
            r"    \midrule",
            *rows,
            r"    \bottomrule",
            r"  \end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{as_markup(cell)}</{tag}>" for cell in cells) + "</tr>"

        rows = [line("th", self.headers), *(line("td", row) for row in self.texts())]
        return "\n".join([f"<table><caption>{as_markup(self.caption)}</caption>", *rows, "</table>"])
