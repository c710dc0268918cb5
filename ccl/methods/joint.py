from ccl.methods.paper import MNIST, Published
from ccl.methods.sgd import CIFAR_RATES, SGD


class Joint(SGD):
    """Sees every image as often as SGD does, and is scored once, at the end."""

    name = "joint"
    title = "JOINT"
    colour = "#7F7F7F"
    summary = "Trains on all tasks at once, so there is nothing to forget: the upper bound."
    citation = "Buzzega et al., 2020"
    equations = (r"L = \text{CE}(f(c)), \quad c \text{ drawn from all tasks}",)
    paper = (*CIFAR_RATES, Published({"lr": 0.03}, on=MNIST, stand_in="SGD's learning rate stands in."))
    capturable = True
    pools_tasks = True
