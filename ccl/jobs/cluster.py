"""Training runs on a Ray cluster. Data and results travel through Ray, so no file system need be shared."""

import logging
import os
import socket
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import torch
from filelock import BaseFileLock

from ccl.data.dataset import Dataset
from ccl.errors import UserError
from ccl.jobs.control import Control
from ccl.jobs.execution import claim, execute
from ccl.jobs.processes import ATTEMPTS, DIED, GPU_SHARE
from ccl.paths import atomic_write
from ccl.settings import assembly
from ccl.settings.config import RunConfig
from ccl.store.run import Run, Standing
from ccl.training import devices

Files = dict[str, bytes]

SITTING_SECONDS = 120.0  # a run comes home this often, which bounds what a dead worker or Ctrl-C can lose
MOST_IN_FLIGHT = 128  # each holds an open lock file here
QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str, cpus: int | None = None) -> Iterator[None]:
    """Join the cluster at `address` or, for "local", start one with `cpus` that talks over loopback alone."""
    if find_spec("ray") is None:
        raise UserError("--ray needs Ray. In CCL Lab's folder, run: pip install '.[cluster]'")
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        if address == "local":
            _keep_to_loopback(stack)
            options = {
                "num_cpus": cpus or devices.cores(),
                "num_gpus": torch.cuda.device_count(),
                "resources": {"TPU": 0},  # on finding one, Ray would ask a metadata server about it
                "include_dashboard": False,
            }
        else:
            _require_answer(address)
            options = {}
        import ray

        stack.callback(ray.shutdown)
        try:
            ray.init(address, **options, **QUIET)  # type: ignore[arg-type]
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise UserError(f"Ray could not use '{address}': {error}") from error
        yield


def _keep_to_loopback(stack: ExitStack) -> None:
    # Ray finds its own address by a UDP connect to a public one, and listens there, unless this switch is off.
    # Despite its name it holds on Linux too. The variable is for Ray's processes, the constant for this one.
    stack.enter_context(patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"))
    stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    # Even without dashboard and usage statistics, Ray's API server asks three clouds' metadata addresses where
    # it is. Tasks do not need that server, and no option leaves it out. A Ray that lacks these names is not started.
    stack.enter_context(patch("ray._private.node.Node.start_api_server"))


def _require_answer(address: str) -> None:
    """Ray itself would retry a mistyped address for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except ValueError:
        raise UserError(f"--ray takes local, auto or HOST:PORT, not '{address}'.") from None
    except OSError:
        raise UserError(f"No Ray cluster answers at {address}. Check the address, or use --ray local.") from None


@dataclass(frozen=True)
class Cluster:
    """A Trainer, for use while `connected`."""

    gpu_share: float = GPU_SHARE
    sitting_seconds: float = SITTING_SECONDS

    def __call__(self, runs: Sequence[Run], ended: Callable[[Run], None]) -> None:
        import ray

        task = ray.remote(max_retries=ATTEMPTS - 1)(_sit)
        waiting, datasets = deque(runs), {}
        flying: dict[Any, tuple[Run, BaseFileLock]] = {}

        def send(run: Run, lock: BaseFileLock) -> None:
            if (fingerprint := run.manifest.fingerprint) not in datasets:
                datasets[fingerprint] = ray.put(assembly.dataset_of(run.config))
            files = _pack([run.path / "run.json", run.events_file, *run.checkpoints.newest_first()[:1]])
            remote = task.options(**self._needs(run.config))
            flying[remote.remote(run.id, files, datasets[fingerprint], self.sitting_seconds)] = run, lock
            run.set_standing(Standing(status="running"))

        try:
            while waiting or flying:
                room = min(int(ray.cluster_resources().get("CPU", 0)) + 1, MOST_IN_FLIGHT) - len(flying)
                for run in [waiting.popleft() for _ in range(min(room, len(waiting)))]:
                    if lock := claim(run):
                        send(run, lock)
                    elif run.status == "finished":
                        ended(run)
                    else:
                        waiting.append(run)  # another process is training it
                if not flying:
                    time.sleep(0.5)
                    continue
                for answer in ray.wait(list(flying), timeout=1)[0]:
                    standing = _receive(flying[answer][0], answer)
                    run, lock = flying.pop(answer)
                    if standing.status == "stopped":
                        send(run, lock)
                        continue
                    run.set_standing(standing)
                    lock.release()
                    ended(run)
        finally:
            for answer, (_, lock) in flying.items():
                lock.release()
                ray.cancel(answer, force=True)

    def _needs(self, config: RunConfig) -> dict[str, float]:
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if config.device in ("auto", "cuda") and any(node.get("GPU") for node in nodes):
            return {"num_cpus": 1, "num_gpus": self.gpu_share}
        most = max(max(node.get("CPU", 0) for node in nodes), 1)  # a task that fits no node would wait for ever
        return {"num_cpus": min(config.threads or (most if config.backbone == "resnet18" else 1), most)}


def _receive(run: Run, answer: Any) -> Standing:
    import ray

    try:
        files, standing = ray.get(answer)
    except ray.exceptions.WorkerCrashedError:
        return DIED
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        return Standing(status="failed", error=f"Ray could not train it: {cause} Every node needs this CCL Lab.")
    _unpack(files, run.path)
    if run.checkpoints.running.name not in files:
        run.checkpoints.running.unlink(missing_ok=True)
    return standing


def _sit(name: str, files: Files, dataset: Dataset, seconds: float) -> tuple[Files, Standing]:
    """On a worker: train a copy of the run for a while. Returns the files that changed, and how it stands."""
    with tempfile.TemporaryDirectory(prefix="ccl-") as folder:
        path = Path(folder, name)
        path.mkdir()
        _unpack(files, path)
        run, control = Run(path), Control()
        lock = claim(run)
        assert lock
        first_step = run.history().step

        def stop_in_time() -> None:
            while not control.stopping:
                control.sleep(seconds)
                if run.history().step > first_step:  # or a slow start would be repeated for ever
                    control.stop()

        threading.Thread(target=stop_in_time, daemon=True).start()
        execute(run, lock, control, dataset)
        control.stop()
        results = _pack([run.events_file, *reversed(run.checkpoints.newest_first())])  # a state never leads the events
        kept = {key: data for key, data in results.items() if files.get(key) != data or not key.startswith("task-")}
        return kept, run.standing()


def _pack(paths: Iterable[Path]) -> Files:
    return {path.name: path.read_bytes() for path in paths if path.exists()}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        with atomic_write(folder / Path(name).name) as file:
            file.write(content)
