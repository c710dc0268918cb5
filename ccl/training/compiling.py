"""The usual training step, with the backbones compiled by `torch.compile`.

Scoring, short batches and the steps whose cost is counted stay eager: each would be compiled anew for a few calls.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import torch
from torch import Tensor

from ccl.errors import UserError
from ccl.methods.base import Method
from ccl.networks.network import Network

BACKEND = "inductor"
MOST_VARIANTS = 256  # in one process: one for each backbone and batch size, with and without gradients


@cache
def _features(backend: str) -> Callable[..., Tensor]:
    # With `fullgraph`, what cannot be compiled is an error. A silent fall-back would break exact resuming.
    return torch.compile(Network.features, backend=backend, fullgraph=True, dynamic=False)


class Compiler:
    """Only a capturable method promises that its networks and shapes stay, so any other is left as it is."""

    def __init__(self, method: Method, wanted: bool) -> None:
        modules = method.modules() if wanted and method.capturable else ()
        self.networks = [module for module in modules if type(module) is Network]

    @contextmanager
    def applied(self) -> Iterator[None]:
        if not self.networks:
            yield
            return
        for network in self.networks:
            vars(network)["features"] = partial(_features(BACKEND), network)
        try:
            with torch._dynamo.config.patch(recompile_limit=MOST_VARIANTS):
                yield
        except (torch._dynamo.exc.TorchDynamoException, torch._dynamo.exc.FailOnRecompileLimitHit) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UserError(f"PyTorch could not compile the network ({cause}). Train with compile=false.") from error
        finally:
            for network in self.networks:
                del vars(network)["features"]
