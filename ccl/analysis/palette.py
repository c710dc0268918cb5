"""One colour for each method and each task, wherever it is drawn. The hues are Okabe and Ito's and Tol's,
which stay apart for colour-blind readers.
"""

from ccl.methods import METHODS
from ccl.methods.registry import stand_in

TASK_COLOURS = (
    *("#EE3377", "#4477AA", "#CCAA22", "#228833", "#33BBEE"),
    *("#AA3377", "#EE7733", "#44AA99", "#8877DD", "#999999"),
)


def method_colour(method: str) -> str:
    return (METHODS.get(method) or stand_in(method, False)).colour


def task_colour(task: int) -> str:
    return TASK_COLOURS[task % len(TASK_COLOURS)]
