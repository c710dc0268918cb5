"""Loaded datasets, kept in memory up to a total size."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ccl.data.dataset import Dataset
from ccl.data.own import Import
from ccl.data.storage import OnDisk

Item = TypeVar("Item", bound=Dataset | Import)

MAX_BYTES = 600_000_000
ON_DISK_BYTES = 50_000_000  # what a mapped array counts as, so that only a few files stay open


def _size(item: Dataset | Import) -> int:
    data = item.dataset if isinstance(item, Import) else item
    arrays = [split.images for split in (data.train, data.test, data.validation) if split]
    return sum(ON_DISK_BYTES if isinstance(images, OnDisk) else images.nbytes for images in arrays)


class Shelf:
    def __init__(self) -> None:
        self._items: dict[Hashable, Any] = {}  # the least recently used first
        self._loading: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._items

    def get(self, key: Hashable, load: Callable[[], Item]) -> Item:
        """Callers that want the same thing wait for one load. Others do not wait."""
        with self._guard:
            loading = self._loading[key]
        with loading:
            item: Item = self._items.get(key) or load()
            with self._guard:
                self._items.pop(key, None)
                self._items[key] = item
                while len(self._items) > 1 and sum(map(_size, self._items.values())) > MAX_BYTES:
                    oldest = next(iter(self._items))
                    del self._items[oldest]
                    self._loading.pop(oldest, None)
        return item
