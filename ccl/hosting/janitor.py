"""Keeping a hosted server free: no job outlives its audience or its time, and no data its term."""

import logging
import threading
import time
from functools import cache

from ccl.data.own import limits as import_limits
from ccl.hosting.limits import Limits
from ccl.hosting.visitor import Visitor, last_seen, visitors_folder
from ccl.hosting.workspace import QUEUE
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue
from ccl.networks import feature_cache
from ccl.training import devices

ROUND_SECONDS = 2
NICENESS = 10  # of the workers: pages go first when the cores are short
OVERTIME = 5  # times the limit on a job's cost, which is only an estimate, on a server that may be busy


@cache
def open_to_visitors() -> Limits:
    """Read the limits and start enforcing them, once for the process."""
    limits = Limits.from_environment()
    import_limits.fit_to_uploads_of(limits.upload_mb * 2**20)
    give_pages_room(QUEUE)
    threading.Thread(target=_patrol, args=[limits], name="janitor", daemon=True).start()
    return limits


def give_pages_room(queue: JobQueue) -> None:
    """Train in processes, since threads stand still while any visitor's page is drawn.

    On CUDA each process would hold its own part of the GPU's memory, so the threads stay.
    """
    if "cuda" not in devices.available():
        queue.backend = processes = Processes(niceness=NICENESS)
        processes.warm_up(queue.workers)


def _patrol(limits: Limits) -> None:
    while True:
        time.sleep(ROUND_SECONDS)
        try:
            free_workers(limits)
            clear_old_data(limits)
        except Exception:  # one bad round must not end the patrol
            logging.getLogger("ccl").exception("Clearing up failed")


def free_workers(limits: Limits) -> None:
    now = time.monotonic()
    for job in QUEUE.jobs():
        for owner in list(job.owners):
            if now - last_seen.get(owner, now) > limits.abandon_seconds:
                QUEUE.leave(job.key, owner)
        if job.started and now - job.started > OVERTIME * limits.run_seconds:
            QUEUE.stop(job.key)
        if QUEUE.others_wait_for(job):
            job.control.seconds_per_task = 0
        if job.control.paused and (len(job.owners) > 1 or QUEUE.others_wait_for(job)):
            job.control.play()


def clear_old_data(limits: Limits) -> None:
    for marker in visitors_folder().glob("*"):
        if time.time() - marker.stat().st_mtime > 3600 * limits.keep_hours:
            Visitor(marker.name, limits).forget()
            last_seen.pop(marker.name, None)
    for kept in feature_cache.folder().glob("*.sqlite"):
        if time.time() - kept.stat().st_mtime > 3600 * limits.keep_hours:
            kept.unlink()
