"""How much is read. Each limit is checked on listings and headers, before the work that it bounds."""

from ccl.errors import UserError

MAX_FILES = 300_000
MAX_DEPTH = 12
MAX_FILE_BYTES = 200_000_000
MAX_TOTAL_BYTES = 20_000_000_000  # unpacked
MAX_PICTURE_PIXELS = 60_000_000
MAX_TOTAL_PIXELS = 100_000_000_000
MAX_ARRAY_BYTES = 2_000_000_000  # the arrays of an .npz, unpacked
MAX_RESULT_BYTES = 200_000_000_000  # a large result lies on disk
MAX_CLASSES = 1_000
MAX_TABLE_BYTES = 50_000_000
MAX_PIXELS_AT_ONCE = 200_000_000  # in the pictures that the cores decode side by side
IMAGE_SIZES = range(8, 225)

# Plain drawings pack very well, so the ratio counts only for archives that unpack to much.
MAX_PACKING_RATIO = 200
RATIO_COUNTS_FROM_BYTES = 200_000_000

UPLOAD_BYTES: int | None = None  # what the limits were lowered for, so that a worker can do the same


def require_within(amount: int, limit: int, what: str, remedy: str = "Use a part of the data.") -> None:
    if amount > limit:
        raise UserError(f"The data has {amount:,} {what}; the limit is {limit:,}. {remedy}")


def require_room(count: int, height: int, width: int) -> None:
    remedy = "Use fewer pictures or a smaller image size."
    require_within(count * height * width * 3, MAX_RESULT_BYTES, "bytes at training size", remedy)


def fit_to_uploads_of(size: int) -> None:
    """Lower the limits for a server that many people share, so that no upload can take its memory."""
    global MAX_TOTAL_BYTES, MAX_ARRAY_BYTES, MAX_RESULT_BYTES, MAX_TOTAL_PIXELS, MAX_PICTURE_PIXELS, MAX_PIXELS_AT_ONCE
    global UPLOAD_BYTES
    UPLOAD_BYTES = size
    MAX_TOTAL_BYTES = MAX_ARRAY_BYTES = MAX_RESULT_BYTES = min(4 * size, MAX_ARRAY_BYTES)
    MAX_TOTAL_PIXELS, MAX_PICTURE_PIXELS = 40 * size, 25_000_000
    MAX_PIXELS_AT_ONCE = MAX_PICTURE_PIXELS
