"""A finished run's accuracy under every corruption. The result is kept in the run's directory."""

import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from ccl.errors import UserError
from ccl.events import Count, Name, Percent
from ccl.inspection.snapshot import corrupted, final_snapshot
from ccl.paths import write_whole
from ccl.store.run import Run
from ccl.training import devices
from ccl.vision.corruptions import CORRUPTIONS, SEVERITIES

FORMAT = 2  # of the kept file


class Robustness(TypedDict):
    format: int
    run: Name
    images: Count
    clean: Percent
    not_scored: NotRequired[list[Count]]  # tasks, from 1
    corruptions: dict[Name, Annotated[list[Percent], Field(min_length=len(SEVERITIES), max_length=len(SEVERITIES))]]


_RESULT = TypeAdapter(Robustness)


def _file(run: Run, images: int | None) -> Path:
    return run.path / f"robustness-{images or 'all'}.json"


def kept(run: Run, images: int | None = None) -> dict[str, Any] | None:
    """A damaged result counts as none, and so is computed again."""
    with suppress(OSError, ValueError):
        result = _RESULT.validate_json(_file(run, images).read_bytes())
        return dict(result) if result["corruptions"].keys() == CORRUPTIONS.keys() else None
    return None


def all_kept(run: Run) -> list[tuple[int | None, dict[str, Any]]]:
    """Each result, with the number of images that was asked for."""
    names = (path.stem.partition("-")[2] for path in sorted(run.path.glob("robustness-*.json")))
    asked = [None, *(int(name) for name in names if name.isdecimal())]
    return [(images, result) for images in asked if (result := kept(run, images))]


def keep(run: Run, images: int | None, result: dict[str, Any]) -> None:
    write_whole(_file(run, images), json.dumps(result).encode())


def evaluate(
    run: Run, images: int | None, progress: Callable[[int, int], None], threads: int | None = None
) -> dict[str, Any]:
    """Score the predicting network on about `images` test images, or on all."""
    result = kept(run, images)
    if result and "not_scored" in result:
        with suppress(UserError):  # unless the missing images have come back
            result = result if {*result["not_scored"]} <= {*final_snapshot(run).not_scored} else None
    if result:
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
            **({"not_scored": list(final.not_scored)} if final.not_scored else {}),
            "corruptions": scores,
        }
    keep(run, images, result)
    return result
