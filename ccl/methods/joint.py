from ccl.methods.paper import ILLEGIBLE, MNIST, Published
from ccl.methods.sgd import SGD


class Joint(SGD):
    """Sees every image as often as SGD does, and is scored once, at the end."""

    name = "joint"
    title = "JOINT"
    colour = "#7F7F7F"
    summary = "Trains on all tasks at once, so there is nothing to forget: the upper bound."
    citation = "Buzzega et al., 2020"
    equations = (r"L = \text{CE}(f(c)), \quad c \text{ drawn from all tasks}",)
    paper = (
        Published({"lr": 0.1}),
        Published({"lr": 0.03}, on="seq-cifar100", stand_in=ILLEGIBLE),
        Published(
            {}, on="gcil", stand_in="The learning rate, 0.1, is from the CLS-ER code, which trains for 100 epochs."
        ),
        Published({"lr": 0.03}, on=MNIST, stand_in="SGD's learning rate stands in."),
    )
    capturable = True
    pools_tasks = True
