import pytest

from ccl.jobs.queue import JobQueue


@pytest.fixture
def here():
    """A queue without processes."""
    with JobQueue(workers=1) as queue:
        yield queue
