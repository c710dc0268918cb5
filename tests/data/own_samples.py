"""Small folders, zips and arrays for the tests of own data."""

import io
import re
import struct
import zipfile
import zlib

import numpy as np
from PIL import Image

from ccl.data import own
from ccl.data.own import limits


def noise(seed, shape=(8, 8, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def filled(*folders, count=5):
    """`count` different pictures in each folder."""
    names = [f"{folder}/{i}.png" for folder in folders for i in range(count)]
    return {name: encoded(noise(seed)) for seed, name in enumerate(names)}


def as_folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def as_zip(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def as_npz(path, **arrays):
    np.savez(path, **arrays)
    return path


def png_claiming(width, height):
    """A valid header with too few pixels behind it."""
    content = encoded(noise(0))
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def read(path, table=None, **how):
    return own.read(path, own.Reading(**how), table=table)


def lowered(monkeypatch, limit):
    """The limits of a read, with this one set to 1."""
    if limit.isupper():
        monkeypatch.setattr(limits, limit, 1)
        return limits.DEFAULT_LIMITS
    return limits.ReadLimits(**{limit: 1})


def counts(result):
    return result.as_json()["counts"]


def sizes(result):
    return tuple(result.as_json()["splits"].values())


def offers(key, *messages):
    """The values that messages suggest for a setting."""
    return re.findall(rf"\b{key}=(\S+)", " ".join(messages))


def warned(result, text):
    return any(text in warning for warning in result.warnings)
