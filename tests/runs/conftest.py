import pytest

from ccl.runs.queue import JobQueue


@pytest.fixture
def queue():
    queue = JobQueue(workers=2)
    yield queue
    queue.shut_down()
