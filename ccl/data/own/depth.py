"""One scale from 16-bit or float values to 8 bits, for a whole dataset."""

import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ccl.data.dataset import Images, Span
from ccl.data.own.reading import Notes
from ccl.errors import UserError

PixelValues = NDArray[np.generic]  # (…, H, W, C)

USUAL_WHITES = (1, 255, 65535)
OVERSHOOT = 0.01  # of white; resampling leaves floats a little outside their range
LONE_SHARE, LONE_PIXELS = 0.01, 4  # more pixels than both of these are signal, even if they lie apart
ODD_IMAGES = 0.02  # the share of images that may be saturated or blank
# What sensors write for dead and saturated pixels, and maps for missing data. Such pixels come in clumps and lines.
MARKERS = (0, 4095, 16383, 32767, 65535, -9999, -32768, -99999)
MARKED_SHARE, FAR_OUT = 0.1, 16
FEW_GREYS = 8


class Extremes(NamedTuple):
    lowest: float
    low: float  # but for lone pixels
    high: float
    highest: float
    bulk_low: float  # but for all that lie far from most pixels
    bulk_high: float


def parse(text: str) -> Span:
    try:
        low, high = map(float, re.split(r"\s*[,:;]\s*|\s+to\s+|\s+", text.strip("[]() ")))
    except ValueError:
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise UserError(f"pixel_range cannot be '{text}'. Give the values of black and white, such as 0,4095.")
    return low, high


def show(span: Span) -> str:
    return "{:.7g} to {:.7g}".format(*span)


def extremes(image: PixelValues) -> Extremes:
    """Of an image's colour bands. A median of 3×3 pixels removes hot ones, and keeps any small object."""
    import cv2

    values = np.ascontiguousarray(image[..., :3], dtype=np.float32)
    known = np.isfinite(values)
    if not (ordered := np.sort(values[known])).size:
        return Extremes(*[math.nan] * 6)
    lowest, highest = ordered[0], ordered[-1]
    if _are_faults(marked := np.isin(ordered, MARKERS) | (np.abs(ordered) > 1e30), ordered):
        ordered = ordered[~marked]
        known &= (values >= ordered[0]) & (values <= ordered[-1])
    smooth = cv2.medianBlur(np.where(known, values, ordered[len(ordered) // 2]), 3)
    lone = min(max(LONE_PIXELS * values.shape[2], int(LONE_SHARE * len(ordered))), len(ordered) // 4)
    low, high = min(ordered[lone], smooth.min()), max(ordered[-1 - lone], smooth.max())
    first, last = map(float, ordered[[len(ordered) // 8, -1 - len(ordered) // 8]])
    bulk = ordered[(ordered >= first - 2 * (last - first)) & (ordered <= last + 2 * (last - first))]
    return Extremes(lowest, low, high, highest, bulk[0], bulk[-1])


def _are_faults(marked: NDArray[np.bool_], ordered: NDArray[np.float32]) -> bool:
    """Whether the marked values are few, and so far out that the others would be squeezed into a few greys."""
    if not 0 < marked.mean() <= MARKED_SHARE:
        return False
    low, high = map(float, ordered[~marked][[0, -1]])
    return 0 < FAR_OUT * (high - low) < float(ordered[-1]) - float(ordered[0])


def find_span(of_images: list[Extremes]) -> Span:
    """The range of the bulk, widened to every value that lies no further from it than it is wide."""
    found = np.array([each[:4] for each in of_images if math.isfinite(each.lowest)] or [(0, 0, 1, 1)], dtype=np.float64)
    odd = math.ceil(ODD_IMAGES * len(found)) if len(found) >= 10 else 0
    low, high = np.sort(found[:, 1])[odd], np.sort(found[:, 2])[-1 - odd]
    reach = (high - low) or math.inf  # lone dots on an even ground are the signal
    near = found[(found >= low - reach) & (found <= high + reach)]
    low, high = float(near.min()), float(near.max())
    for white in USUAL_WHITES:
        if low >= -OVERSHOOT * white and high <= (1 + OVERSHOOT) * white and high - low >= white / 2:
            return 0, white
    return (low, high) if low < high else (min(low, 0), max(high, 1))


def choose_span(asked: str | None, training: list[Extremes], everything: list[Extremes], notes: Notes) -> Span:
    low, high = span = parse(asked) if asked else find_span(training or everything)
    notes.choices.pixel_range = span
    if not asked and span not in ((0, 1), (0, 255)):
        notes.warn(
            f"Pixel values are stretched from the training images' range, {show(span)}, to black and white. "
            "Set pixel_range=LOW,HIGH for another."
        )
    margin = (high - low) / 4
    if outside := sum(each.low < low - margin or each.high > high + margin for each in everything):
        notes.warn(f"Images with values well outside {show(span)}, which are cut off: {outside:,}.")
    _offer_bulk(training or everything, span, notes)
    return span


def eight_bit(values: PixelValues, span: Span) -> Images:
    """A missing value becomes black."""
    low, high = span
    if values.dtype == np.uint8 and span == (0, 255):
        return values.astype(np.uint8, copy=False)
    scaled = np.nan_to_num(values.astype(np.float32), copy=False, nan=low, posinf=high, neginf=low)
    if values.shape[-1] == 4 and not (low == 0 and high in USUAL_WHITES):  # stretching is for colours, not opacity
        opaque = next((white for white in USUAL_WHITES if scaled[..., 3].max() <= white), USUAL_WHITES[-1])
        scaled[..., 3] = low + scaled[..., 3] * ((high - low) / opaque)
    return ((scaled.clip(low, high) - low) * (255 / (high - low))).round().astype(np.uint8)


def _offer_bulk(of_images: list[Extremes], span: Span, notes: Notes) -> None:
    """A cluster of very bright pixels may be real or a fault of the sensor. Only the user can tell, so it is kept."""
    bulks = np.array([each[4:] for each in of_images if math.isfinite(each.lowest)] or [span], dtype=np.float64)
    odd = int(ODD_IMAGES * len(bulks))
    low, high = np.sort(bulks[:, 0])[odd], np.sort(bulks[:, 1])[-1 - odd]
    if 0 < 255 * (high - low) < FEW_GREYS * (span[1] - span[0]):
        notes.warn(
            f"Most pixels are left with {FEW_GREYS} greys or fewer. "
            f"If the images look flat, set pixel_range={low:.7g},{high:.7g} to cut off the others."
        )


def mention_fourth_band(asked: str | None, notes: Notes) -> None:
    notes.choices.has_fourth_band = True
    if not asked:
        notes.warn("The fourth band is dropped, and the first three are kept. Set fourth_band=opacity if it is that.")
