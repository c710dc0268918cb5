import time

import pytest

from ccl.runs.queue import JobQueue


@pytest.fixture
def queue():
    queue = JobQueue(workers=2)
    yield queue
    queue.shut_down()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.005)

    return wait
