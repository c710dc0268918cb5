"""The user's own images: pictures in a folder, an archive or Parquet files, or the arrays of an .npz."""

from ccl.data.own.containers.folders import signature
from ccl.data.own.pictures import decode_picture
from ccl.data.own.reader import read
from ccl.data.own.reading import GUESSED, READING_SETTINGS, Reading
from ccl.data.own.report import Choices, Import, Skipped, Unclear

__all__ = [
    "GUESSED",
    "READING_SETTINGS",
    "Choices",
    "Import",
    "Reading",
    "Skipped",
    "Unclear",
    "decode_picture",
    "read",
    "signature",
]
