"""The user's own images: pictures in a folder, an archive or Parquet files, or the arrays of an .npz.

Start at `reader.read`.
"""

from ccl.data.own.files import signature
from ccl.data.own.pictures import decode_picture, read_input, to_input
from ccl.data.own.reader import read
from ccl.data.own.reading import GUESSED, READING_SETTINGS, Choices, Reading, Unclear
from ccl.data.own.report import Import

__all__ = [
    "GUESSED",
    "READING_SETTINGS",
    "Choices",
    "Import",
    "Reading",
    "Unclear",
    "decode_picture",
    "read",
    "read_input",
    "signature",
    "to_input",
]
