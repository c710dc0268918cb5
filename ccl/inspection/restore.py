"""Bringing back what a run was trained on, and what it had learned."""

from ccl.data.dataset import Dataset
from ccl.data.scenario import Scenario
from ccl.errors import UserError
from ccl.settings.assembly import dataset_of, scenario_of
from ccl.store.run import Run


def scenario_again(run: Run, dataset: Dataset | None = None) -> Scenario:
    """The tasks that an existing run was made for."""
    dataset = dataset or dataset_of(run.config)
    if dataset.fingerprint != run.manifest.fingerprint:
        raise UserError(f"The dataset has changed since run {run.id} began. Restore it, or start a new run.")
    return scenario_of(run.config, dataset)
