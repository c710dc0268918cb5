"""The user's own images: a folder or zip of class folders, or an .npz file."""

from ccl.data.own.files import signature
from ccl.data.own.pictures import decode_picture
from ccl.data.own.reader import read
from ccl.data.own.reading import GUESSED, READING_SETTINGS, Reading
from ccl.data.own.report import Import, Skipped

__all__ = ["GUESSED", "READING_SETTINGS", "Import", "Reading", "Skipped", "decode_picture", "read", "signature"]
