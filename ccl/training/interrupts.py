"""Stopping a method in the middle of its own code, such as a long `end_task`, without its help."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

POLL_SECONDS = 0.1  # work that is shorter is never cut, so an ordinary stop loses nothing


class Interruptible(TorchFunctionMode):
    """Inside, this thread's calls of PyTorch also call `check_stop` now and then, which raises to end the work.

    The method is then half-way through a change, and must not be saved. Its run goes on from the last checkpoint.
    """

    def __init__(self, check_stop: Callable[[], object]) -> None:
        super().__init__()
        self.check_stop, self.due = check_stop, time.monotonic() + POLL_SECONDS
        self.stop: Exception | None = None
        self.grad_enabled = torch.is_grad_enabled()

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if self.stop is None and time.monotonic() >= self.due:
            try:
                self.check_stop()
            except Exception as stop:
                self.stop = stop
                raise _Interrupt from None
            self.due = time.monotonic() + POLL_SECONDS
        return func(*args, **(kwargs or {}))

    def __exit__(self, *ending: Any) -> None:
        super().__exit__(*ending)
        if self.stop:
            # The call that was cut may be the one that ends a `no_grad`, and this thread will train other runs.
            torch.set_grad_enabled(self.grad_enabled)
            raise self.stop from None


class _Interrupt(BaseException):
    """It passes a method's `except Exception`."""
