from ccl.methods.sgd import SGD


class Joint(SGD):
    """Sees every image as often as SGD does, and is scored once, at the end. As in Mammoth, it takes SGD's rates."""

    name = "joint"
    title = "JOINT"
    colour = "#7F7F7F"
    summary = "Trains on all tasks at once, so there is nothing to forget: the upper bound."
    citation = "Buzzega et al., 2020"
    equations = (r"L = \text{CE}(f(c)), \quad c \text{ drawn from all tasks}",)
    capturable = True
    pools_tasks = True
