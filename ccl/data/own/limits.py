"""How much is read. Each limit is checked on listings and headers, before the work that it bounds."""

from dataclasses import dataclass

from ccl.errors import UserError

MAX_FILES = 300_000
MAX_DEPTH = 12
MAX_FILE_BYTES = 200_000_000
MAX_PICTURE_PIXELS = 250_000_000  # phones make up to 200 million
MAX_CLASSES = 1_000
MAX_TABLE_BYTES = 50_000_000
IMAGE_SIZES = range(8, 225)
SHARED_PIXELS_AT_ONCE = 25_000_000
VISITOR_UPLOAD_MB = 50  # on a shared server, unless CCL_UPLOAD_MB says otherwise

# Plain drawings pack very well, so the ratio counts only for archives that unpack to much.
MAX_PACKING_RATIO = 200
RATIO_COUNTS_FROM_BYTES = 200_000_000


@dataclass(frozen=True)
class ReadLimits:
    """The limits that a shared server lowers."""

    total_bytes: int = 20_000_000_000  # unpacked
    array_bytes: int = 2_000_000_000  # the arrays of an .npz, unpacked
    result_bytes: int = 200_000_000_000  # a large result lies on disk
    total_pixels: int = 100_000_000_000
    pixels_at_once: int = MAX_PICTURE_PIXELS  # in memory, for one picture and for all that are decoded side by side

    @staticmethod
    def for_uploads_of(size: int) -> "ReadLimits":
        """So that no upload can take a server's memory."""
        room = min(4 * size, ReadLimits.array_bytes)
        return ReadLimits(room, room, room, total_pixels=40 * size, pixels_at_once=SHARED_PIXELS_AT_ONCE)

    def require_room(self, count: int, height: int, width: int) -> None:
        remedy = "Use fewer pictures or a smaller image size."
        require_within(count * height * width * 3, self.result_bytes, "bytes at training size", remedy)


DEFAULT_LIMITS = ReadLimits()


def require_within(amount: int, limit: int, what: str, remedy: str = "Use a part of the data.") -> None:
    if amount > limit:
        raise UserError(f"The data has {amount:,} {what}; the limit is {limit:,}. {remedy}")
