"""The back end of a single run and of one user's app: training in the job's own thread."""

from collections.abc import Sequence

import torch

from ccl.data.dataset import Dataset
from ccl.jobs import runner
from ccl.jobs.backend import Backend
from ccl.jobs.control import Control
from ccl.store.run import Run, RunStatus
from ccl.training import devices

MAX_CPU_WORKERS = 4  # more threads than this only wait for the interpreter's lock


class Threads(Backend):
    def __init__(self, dataset: Dataset | None = None) -> None:
        self.dataset = dataset  # the runs' images, if the caller has read them already

    def capacity(self, runs: Sequence[Run] = ()) -> int:
        return max(2, min(devices.cores(), MAX_CPU_WORKERS), torch.cuda.device_count())

    def fit(self, run: Run, control: Control) -> RunStatus:
        return runner.fit(run, control, self.dataset)
