"""Showing text that may hold a user's names. Streamlit reads Markdown almost everywhere, so this uses HTML."""

import os
import re
from html import escape
from typing import Literal

from app import sheet
from app.wording import in_browser
from ccl.paths import home


def notice(text: str, kind: Literal["info", "warning", "error"] = "info", verbatim: bool = False) -> None:
    """`verbatim` is for words that quote a link, in which settings go by their own names."""
    text = text if verbatim else in_browser(text)
    role = "alert" if kind == "error" else "note"
    sheet.html(f'<div class="notice {kind}" role="{role}">{escape(without_paths(text))}</div>')


def without_paths(text: str) -> str:
    """Visitors never see where the server keeps its files."""
    hosted = os.environ.get("CCL_HOSTED") == "1"
    return re.sub(re.escape(str(home())) + r"(/uploads/[\w-]+)?/?", "", text) if hosted else text


def literal(text: str) -> str:
    """For a widget's label, which Streamlit reads as Markdown."""
    return re.sub(r"[\\`*_\[\]<>#$~:|&]|^[-+]|(?<=^\d)[.)]|(?<=^\d\d)[.)]", r"\\\g<0>", text)


def sentence(text: str, strong: bool = False) -> None:
    kind = "sentence strong" if strong else "sentence"
    sheet.html(f'<p class="{kind}">{escape(text)}</p>')


def table(headers: list[str], rows: list[list[str]], prose_columns: int = 0, folded_under: str = "") -> None:
    """A plain table. Its last `prose_columns` hold sentences; those between hold figures."""

    def cells(tag: str, row: list[str]) -> str:
        figures = range(1, len(row) - prose_columns)
        kinds = ("figure" if place in figures else "prose" if place else "" for place in range(len(row)))
        return "".join(f'<{tag} class="{kind}">{escape(cell)}</{tag}>' for kind, cell in zip(kinds, row, strict=True))

    body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
    whole = f'<div class="scroll"><table class="plain"><tr>{cells("th", headers)}</tr>{body}</table></div>'
    sheet.html(f"<details><summary>{escape(folded_under)}</summary>{whole}</details>" if folded_under else whole)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"
