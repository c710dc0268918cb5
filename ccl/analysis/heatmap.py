"""An accuracy matrix as a shaded HTML table, for notebooks."""

from collections.abc import Sequence

from ccl.analysis.history import Matrix
from ccl.analysis.tables import as_markup


def heatmap_html(title: str, task_names: Sequence[str], matrix: Matrix) -> str:
    def cell(accuracy: float | None) -> str:
        if accuracy is None:
            return "<td></td>"
        return f'<td style="background:rgb(43 143 208 / {accuracy:.0f}%);text-align:center">{accuracy:.0f}</td>'

    head = "".join(f"<th>Task {task}</th>" for task in range(1, len(matrix) + 1))
    rows = "".join(
        f"<tr><th>After {task}: {as_markup(name)}</th>{''.join(map(cell, row))}</tr>"
        for task, (name, row) in enumerate(zip(task_names, matrix, strict=True), 1)
    )
    return f"<table><caption>{as_markup(title)}</caption><tr><th>Accuracy (%)</th>{head}</tr>{rows}</table>"
