import io
import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from ccl.errors import UserError
from ccl.randomness import stream
from ccl.vision.corruptions import CORRUPTIONS, SEVERITIES, corrupt
from ccl.vision.corruptions.blur import scan_sources
from ccl.vision.corruptions.textures import plasma

LUMA = [0.299, 0.587, 0.114]
UNSEEDED = {"gaussian_blur", "defocus_blur", "zoom_blur", "brightness", "contrast", "saturate"}
UNSEEDED |= {"jpeg_compression", "pixelate"}


def speckled(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def flat(level, count=64, side=32):
    return np.full((count, side, side, 3), level, np.uint8)


IMAGE = speckled(1, 24, 32, 3)
X = IMAGE[0] / 255


def assert_matches(corrupted, expected):
    """Equal to `expected`, which is in [0, 1], once that is clipped and truncated."""
    np.testing.assert_allclose(corrupted[0] + 0.5, 255 * expected.clip(0, 1), atol=0.52)


def blurred(x, sigma):
    return ndimage.gaussian_filter(x, (sigma, sigma, 0), mode="nearest")


def zoomed(x, factor):
    def middle(a, height, width):
        return a[(a.shape[0] - height) // 2 :, (a.shape[1] - width) // 2 :][:height, :width]

    crop = middle(x, *(math.ceil(size / factor) for size in x.shape[:2]))
    return middle(ndimage.zoom(crop, (factor, factor, 1), order=1, mode="nearest"), *x.shape[:2])


def streaked(x, degrees, radius, sigma):
    weights = [math.exp(-(i**2) / (2 * sigma**2)) for i in range(2 * radius + 1)]
    direction = np.array([math.sin(math.radians(degrees)), math.cos(math.radians(degrees)), 0])
    copies = [ndimage.shift(x, -np.rint(i * direction), order=0, mode="nearest") for i in range(len(weights))]
    return np.average(copies, axis=0, weights=weights)


def scanned(x, offsets, border):
    x = x.copy()
    for row in range(x.shape[0] - border, border, -1):
        for column in range(x.shape[1] - border, border, -1):
            down, right = offsets[:, row, column]
            x[row, column] = x[row + down, column + right]
    return x


def test_catalogue_holds_the_standard_fifteen_and_four_more():
    extra = [name for name, corruption in CORRUPTIONS.items() if not corruption.standard]
    assert len(CORRUPTIONS) == 19
    assert extra == ["speckle_noise", "gaussian_blur", "saturate", "spatter"]
    assert all(len(c.small) == len(c.large) == 5 for c in CORRUPTIONS.values())
    assert "approximation" in CORRUPTIONS["frost"].title
    assert "approximation" in CORRUPTIONS["frost"].note


@pytest.mark.parametrize("name", CORRUPTIONS)
@given(
    shape=st.tuples(st.integers(0, 3), st.integers(1, 9), st.integers(1, 60), st.sampled_from([1, 3])),
    severity=st.integers(0, 5),
    seed=st.integers(0, 2**32),
)
def test_any_shape_and_memory_layout_works_and_the_input_is_untouched(name, shape, severity, seed):
    images = speckled(*shape)
    corrupted = corrupt(images, name, severity, seed)
    assert (corrupted.shape, corrupted.dtype) == (shape, np.uint8)
    assert not np.shares_memory(corrupted, images)
    np.testing.assert_array_equal(images, speckled(*shape))
    np.testing.assert_array_equal(corrupted, corrupt(np.asfortranarray(images), name, severity, seed))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CORRUPTIONS)
def test_blank_and_tiny_images_divide_nothing_by_zero(name):
    for level, side, severity in product([0, 255], [1, 4], SEVERITIES):
        corrupt(flat(level, 2, side), name, severity)


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_only_severity_zero_is_clean(name):
    for images in speckled(4, 32, 32, 3), speckled(1, 64, 50, 3):
        assert [s for s in range(6) if np.array_equal(corrupt(images, name, s), images)] == [0]


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_grey_is_the_grey_of_the_corrupted_colour_image(name):
    grey = IMAGE[..., :1]
    expected = corrupt(grey.repeat(3, axis=-1), name, 5) @ LUMA
    np.testing.assert_allclose(corrupt(grey, name, 5)[..., 0], expected, atol=1.01)


def test_the_seed_alone_decides_even_among_threads():
    def all_corruptions(seed):
        return {name: corrupt(IMAGE, name, 3, seed).tobytes() for name in CORRUPTIONS}

    first, second = all_corruptions(0), all_corruptions(1)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(all_corruptions, [0, 1, 0, 1])) == [first, second, first, second]
    assert {name for name in CORRUPTIONS if first[name] == second[name]} == UNSEEDED


def test_chunks_do_not_repeat_their_noise():
    assert len({image.tobytes() for image in corrupt(flat(128, 200), "gaussian_noise", 1)}) == 200


@pytest.mark.parametrize(("name", "side"), [("contrast", 32), ("snow", 1)])
def test_memory_beyond_the_result_is_bounded(name, side):
    images = flat(128, 3000, side)
    tracemalloc.start()
    corrupt(images, name, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - images.nbytes < 16e6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IMAGE, "fogg", 0), "Did you mean 'fog'"),
        ((IMAGE, "fog", 6), "Severity"),
        ((IMAGE, "fog", -1), "Severity"),
        ((IMAGE, "fog", 2.0), "Severity"),
        ((IMAGE, "fog", 1, -1), "seed"),
        ((IMAGE[0], "fog", 1), "shape"),
        ((IMAGE / 255, "fog", 1), "uint8"),
        ((speckled(1, 2, 2, 4), "fog", 1), "shape"),
        ((speckled(1, 1, 40_000, 1), "fog", 1), "Scale them down"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        corrupt(*arguments)


@pytest.mark.parametrize(
    ("name", "side", "deviation"),
    [
        ("gaussian_noise", 32, 0.08),
        ("gaussian_noise", 48, 0.08),
        ("gaussian_noise", 49, 0.12),
        ("shot_noise", 32, math.sqrt(0.4 / 100)),
        ("shot_noise", 64, math.sqrt(0.4 / 50)),
        ("speckle_noise", 32, 0.4 * 0.12),
        ("speckle_noise", 64, 0.4 * 0.25),
    ],
)
def test_noise_has_the_published_spread(name, side, deviation):
    values = corrupt(flat(102, 16, side), name, 3) / 255
    assert values.mean() == pytest.approx(0.4, abs=0.004)
    assert values.std() == pytest.approx(deviation, rel=0.02)


def test_impulse_noise_is_half_salt_and_half_pepper():
    levels, counts = np.unique(corrupt(flat(100), "impulse_noise", 5), return_counts=True)
    assert levels.tolist() == [0, 100, 255]
    assert counts / counts.sum() == pytest.approx([0.035, 0.93, 0.035], abs=0.002)


def test_gaussian_blur():
    assert_matches(corrupt(IMAGE, "gaussian_blur", 3), blurred(X, 0.7))


def test_defocus_is_a_smoothed_point_when_mild_and_a_disk_when_severe():
    point = ndimage.gaussian_filter(X, 0.6, radius=1, axes=(0, 1), mode="mirror")
    assert_matches(corrupt(IMAGE, "defocus_blur", 3), point)
    assert_matches(corrupt(IMAGE, "defocus_blur", 5), ndimage.uniform_filter(X, (3, 3, 1), mode="mirror"))


@given(st.integers(1, 14), st.integers(1, 14), st.integers(1, 2), st.integers(0, 99))
def test_glass_scan_equals_the_pixel_by_pixel_loop(height, width, border, seed):
    offsets = np.random.default_rng(seed).integers(-border, border, (2, 3, height, width))
    positions = np.arange(3 * height * width).reshape(3, height, width)
    expected = [scanned(positions[i], offsets[:, i], border) for i in range(3)]
    np.testing.assert_array_equal(scan_sources(offsets, border), np.ravel(expected))


def test_glass_blur():
    rng = stream(0, "glass_blur", 0)
    x = np.floor(255 * blurred(X, 0.4) + 1e-3) / 255
    for _ in range(2):
        x = scanned(x, rng.integers(-1, 1, (2, 24, 32)), 1)
    assert_matches(corrupt(IMAGE, "glass_blur", 5), blurred(x, 0.4))


def test_motion_blur_gives_each_image_its_own_angle():
    corrupted = corrupt(IMAGE.repeat(3, axis=0), "motion_blur", 5)
    for i, degrees in enumerate(stream(0, "motion_blur", 0).uniform(-45, 45, 3)):
        assert_matches(corrupted[i:], streaked(X, degrees, 9, 2.5))


def test_zoom_blur():
    zooms = [zoomed(X, percent / 100) for percent in range(100, 126)]
    assert_matches(corrupt(IMAGE, "zoom_blur", 5), np.mean([X, *zooms], axis=0))


def test_brightness_scales_each_colour_to_its_raised_value():
    value = X.max(axis=-1, keepdims=True)
    assert_matches(corrupt(IMAGE, "brightness", 5), X * np.minimum(value + 0.3, 1) / value)


def test_saturate_keeps_hue_and_value():
    value = X.max(axis=-1, keepdims=True)
    saturation = np.ptp(X, axis=-1, keepdims=True) / value
    expected = value - (value - X) * np.minimum(2 * saturation + 0.1, 1) / saturation
    assert_matches(corrupt(IMAGE, "saturate", 4), expected)


def test_saturate_leaves_every_grey_level_alone_until_severity_four():
    ramp = np.arange(256, dtype=np.uint8).reshape(1, 16, 16, 1)
    assert [np.array_equal(corrupt(ramp, "saturate", s), ramp) for s in SEVERITIES] == [1, 1, 1, 0, 0]


def test_contrast_shrinks_towards_the_mean_of_each_image_and_channel():
    mean = X.mean(axis=(0, 1))
    assert_matches(corrupt(np.concatenate([IMAGE, IMAGE // 4]), "contrast", 2), (X + mean) / 2)


def test_plasma_equals_the_diamond_square_loop():
    rng, heights = np.random.default_rng(0), np.zeros((8, 8))
    diagonal, straight = [(-1, -1), (-1, 1), (1, -1), (1, 1)], [(-1, 0), (1, 0), (0, -1), (0, 1)]
    for level, half in enumerate([4, 2, 1]):
        for top, left, around in (half, half, diagonal), (0, half, straight), (half, 0, straight):
            for y, x in product(range(top, 8, 2 * half), range(left, 8, 2 * half)):
                mean = np.mean([heights[(y + half * dy) % 8, (x + half * dx) % 8] for dy, dx in around])
                heights[y, x] = mean + rng.uniform(-1, 1) / 9**level
    expected = (heights - heights.min()) / np.ptp(heights)
    np.testing.assert_allclose(plasma(np.random.default_rng(0), 1, 8, 8, 3)[0, ..., 0], expected, atol=1e-6)


def test_fog_spans_from_the_dimmed_scene_to_its_old_peak():
    fogged = corrupt(flat(204), "fog", 4)
    assert set(fogged.min(axis=(1, 2, 3))) == {int(204 * 0.8 / 1.8)}
    assert set(fogged.max(axis=(1, 2, 3))) == {204}


def test_frost_adds_a_bluish_texture_to_the_dimmed_scene():
    texture = corrupt(flat(0), "frost", 5)
    np.testing.assert_allclose(corrupt(flat(100), "frost", 5), texture + 75, atol=1)
    red, green, blue = texture.mean(axis=(0, 1, 2)) / 255 / 0.45
    assert 0.4 < red < green < blue < 0.8
    assert texture[..., 2].std(axis=(1, 2)).min() > 5


def test_snow():
    rng = stream(0, "snow", 0)
    field = zoomed(0.15 + 0.3 * rng.standard_normal((24, 32, 1), np.float32), 1.75)
    flakes = streaked(field.clip(0, 1) * (field >= 0.55), rng.uniform(-135, -45), 10, 4)
    scene = 0.9 * X + 0.1 * np.maximum(X, 1.5 * (X @ LUMA)[..., None] + 0.5)
    assert_matches(corrupt(IMAGE, "snow", 3), scene + flakes + np.rot90(flakes, 2))


def test_mud():
    field = blurred(0.65 + 0.1 * stream(0, "spatter", 0).standard_normal((24, 32, 1), np.float32), 0.5)
    cover = blurred(1.0 * (field > 0.68), 0.6)
    cover[cover < 0.8] = 0
    assert cover.any()
    assert_matches(corrupt(IMAGE, "spatter", 5), (1 - cover) * X + cover * np.array([63, 42, 20]) / 255)


def test_water_lies_only_on_the_drops_and_peaks_at_half_its_colour():
    field = blurred(0.65 + 0.3 * stream(0, "spatter", 0).standard_normal((32, 32, 1), np.float32), 1)
    wet = corrupt(flat(0, 1), "spatter", 3)[0]
    drops = field[..., 0] >= 0.69
    assert not wet[~drops].any()
    assert wet[drops].any(axis=-1).mean() > 0.5  # the relief is zero along the rims
    assert wet.max(axis=(0, 1)).tolist() == [87, 119, 119]


@pytest.mark.parametrize(("severity", "alpha", "sigma", "shift"), [(1, 0, 0, 0.08), (4, 0.1, 0.04, 0.05)])
def test_elastic_transform(severity, alpha, sigma, shift):
    rng = stream(0, "elastic_transform", 0)
    anchors = np.array([[24, 20], [24, 4], [8, 4]])
    targets = anchors + 24 * rng.uniform(-shift, shift, (3, 2))
    noise = ndimage.gaussian_filter(rng.uniform(-1, 1, (24, 32, 2)), 24 * sigma, truncate=3, axes=(0, 1))
    y, x = np.mgrid[:24, :32]
    origins = np.dstack([x, y, np.ones_like(x)]) @ np.linalg.inv(np.c_[targets, np.ones(3)]) @ anchors

    def sample(image, xy, mode):
        rows_and_columns = [xy[..., 1], xy[..., 0]]
        return np.dstack(
            [ndimage.map_coordinates(image[..., c], rows_and_columns, order=1, mode=mode) for c in range(3)]
        )

    expected = sample(sample(X, origins, "mirror"), np.dstack([x, y]) + 24 * alpha * noise, "reflect")
    # OpenCV before version 5 rounds coordinates to 1/32 of a pixel.
    assert np.abs(corrupt(IMAGE, "elastic_transform", severity)[0] - 255 * expected).mean() < 1.5


def test_jpeg_agrees_with_pillow():
    file = io.BytesIO()
    Image.fromarray(IMAGE[0]).save(file, "JPEG", quality=40)
    assert np.abs(corrupt(IMAGE, "jpeg_compression", 5)[0] - np.array(Image.open(file), int)).mean() < 1


@pytest.mark.parametrize(("side", "severity", "coarse"), [(32, 1, 30), (32, 5, 20), (64, 3, 44), (64, 5, 32)])
def test_pixelate_agrees_with_pillow(side, severity, coarse):
    images = speckled(1, side, side, 3)
    boxed = Image.fromarray(images[0]).resize((coarse, coarse), Image.BOX).resize((side, side), Image.BOX)
    np.testing.assert_allclose(corrupt(images, "pixelate", severity)[0], np.array(boxed, int), atol=1)
