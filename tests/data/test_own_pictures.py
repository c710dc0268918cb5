import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from ccl.data.own import decode_picture
from tests.data.own_samples import encoded, noise

RED = (200, 30, 60)


def seen(image, kind="PNG", **options):
    return decode_picture(io.BytesIO(encoded(image, kind, **options)), 256).astype(int)


@pytest.mark.parametrize(
    ("dtype", "white", "kind"),
    [
        ("<u2", 65535, "PNG"),
        (">u2", 65535, "TIFF"),
        ("<u2", 65535, "PPM"),
        ("<i4", 255_000, "TIFF"),
        ("<f4", 1, "TIFF"),
        ("<f4", 255, "TIFF"),
    ],
)
def test_a_deep_ramp_survives(dtype, white, kind):
    ramp = np.linspace(0, white, 256).astype(dtype)[None]
    assert seen(ramp, kind)[0, :, 0].tolist() == list(range(256))


def test_a_dark_16_bit_picture_stays_dark():
    assert (seen(np.full((4, 4), 257 * 40, np.uint16)) == 40).all()


@pytest.mark.parametrize(("colour", "backdrop"), [(0, 255), (120, 255), (255, 0)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_an_object_on_a_transparent_background_stays_visible(mode, colour, backdrop):
    pixels = np.full((8, 8, 4), (colour, colour, colour, 0), np.uint8)
    pixels[2:6, 2:6, 3] = 255
    image = Image.fromarray(pixels)
    result = seen(image.quantize() if mode == "P" else image.convert(mode))
    assert (result[0, 0].tolist(), result[4, 4].tolist()) == ([backdrop] * 3, [colour] * 3)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("P", "GIF"), ("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGB", "WEBP"), ("LAB", "TIFF")],
)
def test_colour_modes(mode, kind):
    image = Image.new("RGB", (16, 16), RED)
    assert np.abs(seen(image.quantize() if mode == "P" else image.convert(mode), kind) - RED).max() <= 3


def test_one_bit():
    assert seen(np.array([[False, True]]))[0].tolist() == [[0] * 3, [255] * 3]


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "upright"),
    [(2, np.fliplr), (3, lambda a: np.rot90(a, 2)), (6, lambda a: np.rot90(a, -1)), (8, np.rot90)],
)
def test_orientation(kind, orientation, upright):
    stored = np.zeros((16, 32), np.uint8)
    stored[:8, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert ((seen(stored, kind, exif=exif)[..., 0] > 127) == (upright(stored) > 127)).all()


def test_a_colour_profile_is_applied_and_a_damaged_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    image = Image.new("RGB", (4, 4), RED)
    assert np.abs(seen(image, icc_profile=swapped) - RED[::-1]).max() <= 1
    assert (seen(image, icc_profile=b"nonsense") == RED).all()


def test_a_small_picture_is_untouched():
    assert (seen(noise(0)) == noise(0)).all()
