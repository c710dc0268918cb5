"""The one exception that users are meant to see."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A problem that the user can put right. The message names the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not one of `known`, with the nearest right one."""
    choices = list(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return UserError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices)}.")


class Damaged(UserError):
    """A stored file is cut short, or is no longer what was written."""


class Diverged(UserError):
    """A network's numbers have become infinite or undefined. Resuming would only repeat that."""

    def __init__(self, task: int, step: int) -> None:
        super().__init__(
            f"Training diverged in task {task + 1}, by step {step}. "
            "Lower the learning rate (lr) or the loss weights, and start a new run."
        )
