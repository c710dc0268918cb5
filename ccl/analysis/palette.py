"""One colour for each method and each task, wherever it is drawn. The hues are Okabe and Ito's and Tol's,
which stay apart for colour-blind readers.
"""

METHOD_COLOURS = {
    "sgd": "#D55E00",
    "joint": "#7F7F7F",
    "er": "#E69F00",
    "der": "#999933",
    "derpp": "#009E73",
    "er-ace": "#CC79A7",
    "co2l": "#882255",
    "cls-er": "#56B4E9",
    "ccl": "#0072B2",
    "ewc": "#AA4499",
    "oewc": "#CC6677",
    "si": "#44AA99",
    "lwf": "#6A5ACD",
    "pnn": "#117733",
    "agem": "#A6761D",
    "icarl": "#33BBEE",
    "dgr": "#EE3377",
    "xdg": "#BBAA44",
    "separate": "#6699CC",
    "generative-classifier": "#997700",
}
TASK_COLOURS = (
    *("#EE3377", "#4477AA", "#CCAA22", "#228833", "#33BBEE"),
    *("#AA3377", "#EE7733", "#44AA99", "#8877DD", "#999999"),
)


def method_colour(method: str) -> str:
    return METHOD_COLOURS.get(method, "#7F7F7F")


def task_colour(task: int) -> str:
    return TASK_COLOURS[task % len(TASK_COLOURS)]
