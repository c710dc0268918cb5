"""Public benchmarks that are downloaded on request."""

from ccl.data.public.download import Download
from ccl.data.public.sources import DOWNLOADS, SOURCES

__all__ = ["DOWNLOADS", "SOURCES", "Download"]
