"""A finished run's accuracy under every corruption. The result is kept in the run's directory."""

import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ccl.inspection.snapshot import corrupted, final_snapshot
from ccl.paths import write_whole
from ccl.store.run import Run
from ccl.training import devices
from ccl.vision.corruptions import CORRUPTIONS, SEVERITIES

FORMAT = 2  # of the kept file


def _file(run: Run, images: int | None) -> Path:
    return run.path / f"robustness-{images or 'all'}.json"


def kept(run: Run, images: int | None = None) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        return json.loads(_file(run, images).read_bytes())
    return None


def evaluate(
    run: Run, images: int | None, progress: Callable[[int, int], None], threads: int | None = None
) -> dict[str, Any]:
    """Score the predicting network on about `images` test images, or on all."""
    if result := kept(run, images):
        progress(1, 1)
        return result
    final, network = final_snapshot(run), run.manifest.predictor
    clean = final.test_sets(images)
    cases = list(itertools.product(CORRUPTIONS, SEVERITIES))
    scores: dict[str, list[float]] = {name: [] for name in CORRUPTIONS}
    with devices.using(final.device, run.config.threads or threads or devices.default_threads(run.config.backbone)):
        for done, (name, severity) in enumerate(cases, 1):
            scores[name].append(final.accuracy(corrupted(clean, name, severity), network))
            progress(done, len(cases))
        result = {
            "format": FORMAT,
            "run": run.id,
            "images": sum(map(len, clean)),
            "clean": final.accuracy(clean, network),
            "corruptions": scores,
        }
    write_whole(_file(run, images), json.dumps(result).encode())
    return result
