"""A table as CSV, LaTeX or HTML. Whatever a cell's text looks like, it stays text."""

import csv
import html
import io
import itertools
import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Cell = str | float | None
Mark = Literal["best", "close"]  # bold and underlined

FORMULA_STARTS = ("=", "+", "-", "@")
LATEX_MARKS = {"best": r"\textbf{{{}}}", "close": r"\underline{{{}}}", None: "{}"}
HTML_MARKS = {"best": "<strong>{}</strong>", "close": "<u>{}</u>", None: "{}"}
HEADER_LETTERS, NAME_LETTERS = 12, 20  # in a line of a LaTeX cell, which would otherwise never break
LIGATURES = re.compile(r"([-',])(?=\1)")
UNUSUAL = re.compile(r"[^\0-\u017f–—‘’“”…€]|[ĦħĸĿŀŉŦŧſ]")  # pdfLaTeX has the other letters of Europe's Latin scripts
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
        "×": r"$\times$",
        "†": r"$^\dagger$",
        "Ω": r"$\Omega$",
        "ε": r"$\varepsilon$",
    }
)


def printable(text: str) -> str:
    """One line, without the control characters that XML and LaTeX forbid."""
    return "".join(character if character.isprintable() else " " for character in text)


def as_markup(text: str) -> str:
    return html.escape(printable(text))


def as_latex(text: str) -> str:
    """Accents are joined to their letters, as pdfLaTeX needs and macOS's file names are not."""
    return LIGATURES.sub(r"\1{}", unicodedata.normalize("NFC", printable(text)).translate(LATEX))


def beyond_pdflatex(latex: str) -> str:
    """The characters for which pdfLaTeX may have no letter, and would stop."""
    return "".join(dict.fromkeys(UNUSUAL.findall(latex)))


def csv_line(cells: Sequence[Cell]) -> str:
    """Undefined cells are empty. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = [f"'{c}" if isinstance(c, str) and c.lstrip().startswith(FORMULA_STARTS) else c for c in cells]
    out = io.StringIO()
    # All text is quoted, for the spreadsheets that also split at semicolons.
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(safe)
    return out.getvalue()


@dataclass(frozen=True)
class Table:
    """The first column names the rows. `spans` has a heading above each header; equal neighbours share theirs."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    spans: Sequence[str] = ()
    marks: Mapping[tuple[int, int], Mark] = field(default_factory=dict)  # by row and column
    warnings: Sequence[str] = ()  # for the author, not for the reader

    def texts(self) -> list[list[str]]:
        return [["n/a" if cell is None else str(cell) for cell in row] for row in self.rows]

    def csv(self) -> str:
        return "".join(f"{csv_line(row)}\r\n" for row in (self.headers, *self.rows))

    def latex(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return "    " + " & ".join(cells) + r" \\"

        def figure(text: str, mark: Mark | None) -> str:
            mean, sign, spread = map(as_latex, text.partition(" ± "))
            mean = f"$-${mean[1:]}" if mean.startswith("-") else mean
            return LATEX_MARKS[mark].format(mean) + (rf"{{\scriptsize\,$\pm$\,{spread}}}" if sign else "")

        above, rules, first = [], [], 1
        for title, width in self._spans():
            above.append(rf"\multicolumn{{{width}}}{{c}}{{{as_latex(title)}}}")
            rules += [rf"\cmidrule(lr){{{first}-{first + width - 1}}}"] if title else []
            first += width
        rows = [
            line(
                [
                    _stacked(name, NAME_LETTERS, "l", "t"),
                    *(figure(text, self.marks.get((row, column))) for column, text in enumerate(cells, 1)),
                ]
            )
            for row, (name, *cells) in enumerate(self.texts())
        ]
        lines = [
            r"% Needs \usepackage{booktabs}, and \usepackage[T1]{fontenc} for some accents",
            *(f"% Warning: {printable(warning)}" for warning in self.warnings),
            r"\begin{table}",
            r"  \centering\small\setlength{\tabcolsep}{4pt}",
            rf"  \caption{{{as_latex(self.caption)}}}",
            r"  \smallskip",
            rf"  \begin{{tabular}}{{l{'r' * (len(self.headers) - 1)}}}",
            r"    \toprule",
            *([line(above), "    " + " ".join(rules)] if above else []),
            line(
                [
                    _stacked(header, HEADER_LETTERS, "r" if place else "l", "b")
                    for place, header in enumerate(self.headers)
                ]
            ),
            r"    \midrule",
            *rows,
            r"    \bottomrule",
            r"  \end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def html(self) -> str:
        above = [f'<th colspan="{width}">{as_markup(title)}</th>' for title, width in self._spans()]
        headers = [f"<th>{as_markup(header)}</th>" for header in self.headers]
        rows = [
            [
                f"<td>{HTML_MARKS[self.marks.get((row, column))].format(as_markup(text))}</td>"
                for column, text in enumerate(cells)
            ]
            for row, cells in enumerate(self.texts())
        ]
        lines = [f"<tr>{''.join(cells)}</tr>" for cells in (above, headers, *rows) if cells]
        return "\n".join([f"<table><caption>{as_markup(self.caption)}</caption>", *lines, "</table>"])

    def _spans(self) -> list[tuple[str, int]]:
        return [(title, len(list(same))) for title, same in itertools.groupby(self.spans)]


def _stacked(text: str, letters: int, side: str, anchor: str) -> str:
    lines = [as_latex(line) for line in textwrap.wrap(text, letters, break_long_words=False, break_on_hyphens=False)]
    if len(lines) < 2:
        return as_latex(text)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}" + r" \\ ".join(lines) + r"\end{tabular}"
