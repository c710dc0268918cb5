"""The CLEVA-Compass (Mundt et al., 2022): what kind of method this is, and what is reported of it."""

import json
from collections.abc import Sequence

from ccl.methods import METHODS
from ccl.store.run import Run

# Both levels are in the tool's drawing order.
INNER = (
    *("multiple_models", "federated", "online", "open_world", "multiple_modalities", "active_data_query"),
    *("task_order_discovery", "task_agnostic", "episodic_memory", "generative", "uncertainty"),
)
OUTER = (
    *("parameters", "compute_time", "mac_operations", "communication", "forgetting", "forward_transfer"),
    *("backward_transfer", "openness", "data_per_task", "task_order", "per_task_metric", "optimization_steps"),
    *("generated_data", "stored_data", "memory"),
)
UNREPORTED = ("communication", "openness", "generated_data", "memory")
COLOURS = ("magenta", "green", "blue", "orange", "cyan", "brown")  # the only ones that the tool knows


def inner_level(name: str) -> dict[str, int]:
    """0 is not applicable, 1 supervised and 2 unsupervised."""
    method = METHODS[name]
    needs_no_boundaries = "gcil-uniform" in method.scenarios and not method.pools_tasks
    agnostic = 2 if needs_no_boundaries else int("class" in method.scenarios)
    return dict.fromkeys(INNER, 0) | {"task_agnostic": agnostic, **method.compass}


def outer_level(run: Run) -> dict[str, bool]:
    """What CCL Lab reports of this finished run."""
    measured = {key: value is not None for key, value in run.metrics.items() if key in OUTER}
    stores = bool(run.config.method_type.buffer_use)
    return {key: key not in UNREPORTED for key in OUTER} | measured | {"stored_data": stores}


def as_json(runs: Sequence[Run]) -> str:
    entries = [
        {
            "color": colour,
            "label": run.config.method_type.title.replace("²", "$^2$"),  # labels are TeX
            "inner_level": inner_level(run.config.method),
            "outer_level": outer_level(run),
        }
        for run, colour in zip(runs, COLOURS, strict=False)
    ]
    return json.dumps({"entries": entries}, indent=2)
