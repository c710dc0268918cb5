"""From a path to a dataset."""

from pathlib import Path

from ccl.data.own import limits
from ccl.data.own.names import natural
from ccl.data.own.npz import read_npz
from ccl.data.own.photos import read_photos
from ccl.data.own.pool import Progress
from ccl.data.own.reading import GUESSED, Reading
from ccl.data.own.report import Import, Notes
from ccl.data.own.review import review
from ccl.data.own.splitting import split
from ccl.errors import UserError


def read(path: Path, reading: Reading = GUESSED, progress: Progress | None = None) -> Import:
    """Import a folder, a zip or an .npz. `progress` is told the images done and their total.

    Without `image_size`, images that share one size of at most 64 pixels a side keep it; others become 32×32.
    """
    sizes, image_size = limits.IMAGE_SIZES, reading.image_size
    if image_size is not None and image_size not in sizes:
        raise UserError(f"The image size {image_size} is out of range. Choose {sizes[0]} to {sizes[-1]} pixels.")
    path = path.expanduser()
    notes = Notes()
    try:
        if not (path.is_dir() or path.is_file()):
            raise UserError(f"There is no file or folder at '{path}'. Give a folder, a zip or an .npz file.")
        reader = read_npz if path.is_file() and path.suffix.lower() == ".npz" else read_photos
        size = (image_size, image_size) if image_size else None
        pool = reader(path, size, progress or (lambda done, total: None), notes)
    except OSError as error:
        raise UserError(f"'{path}' cannot be read ({error.strerror}). Check its name and permissions.") from error
    dataset = split(pool, notes)
    skipped = sorted(notes.skipped, key=lambda skipped: natural(skipped.path))
    return Import(dataset, tuple(skipped), (*notes.warnings, *review(dataset)))
