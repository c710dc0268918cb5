"""Whether this machine is ready for a lecture: what it has, and a short real run."""

import platform
import shutil
from importlib import import_module
from importlib.metadata import version
from typing import Any

from ccl import store
from ccl.errors import UserError
from ccl.inspection.snapshot import snapshot
from ccl.jobs.queue import JobQueue
from ccl.jobs.trial import scratch_run
from ccl.paths import home
from ccl.settings.config import RunConfig
from ccl.settings.experiment import Experiment
from ccl.training import devices
from ccl.version import __version__

SECONDS = 2.0
LIBRARIES = {"torch": "torch", "numpy": "numpy", "opencv-python-headless": "cv2", "streamlit": "streamlit"}


def versions() -> dict[str, str]:
    found = {"ccl": __version__, "system": platform.platform(), "python": platform.python_version()}
    for name, module in LIBRARIES.items():
        import_module(module)  # a library can be installed, and still lack a file that it needs
        found[name] = version(name)
    return found


def hardware() -> dict[str, Any]:
    return {"cores": devices.cores(), "devices": [devices.describe(devices.pick(kind)) for kind in devices.available()]}


def folders() -> dict[str, Any]:
    return {"home": str(home()), "runs": str(store.folder()), "free_gb": round(shutil.disk_usage(home()).free / 1e9, 1)}


def trial() -> dict[str, Any]:
    """Train the lecture's CCL run for a moment, as the app does, then stop it and question what it saved."""
    with scratch_run(Experiment(RunConfig(dataset="fashion", method="ccl"))) as run, JobQueue() as queue:
        job = queue.train(run)
        while job and not job.done.wait(0.1):
            if run.history().seconds >= SECONDS and run.history().step:
                queue.stop(run.id)
        history = run.history()
        if (error := run.read_status().error) or not (saved := snapshot(run)):
            raise UserError(error or "The trial run saved nothing.")
        return {
            "device": history.environment["device_name"],
            "steps": history.step,
            "seconds": history.seconds,
            "accuracy": saved.accuracy(saved.test_sets(200), "working"),
            "lecture_seconds": round(history.seconds / history.step * run.manifest.steps),
        }
