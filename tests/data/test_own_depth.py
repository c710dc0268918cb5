import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccl.data.own import depth
from ccl.errors import UserError
from tests.data.own_samples import as_npz, as_zip, encoded, noise, offers, read, warned


def scene(seed, low, high, bands=1):
    """A left half at `low` and a right half at `high`, with a little noise between them."""
    share = noise(seed, (16, 16, bands)) / 2550
    share[:, 8:] = 1 - share[:, 8:]
    share[0, 0], share[0, -1] = 0, 1
    return low + share * (high - low)


def stored(tmp_path, images, suffix):
    """As an .npz, or as files. The folder of each image is in its key."""
    if suffix == ".npz":
        parts = {s: {k: v for k, v in images.items() if k.startswith(s)} for s in ("train", "test")}
        arrays = {f"x_{split}": np.stack(list(part.values())) for split, part in parts.items()}
        labels = {f"y_{split}": [name.split("/")[1] for name in part] for split, part in parts.items()}
        return as_npz(tmp_path / "a.npz", **arrays, **labels)
    files = {name + suffix: cv2.imencode(suffix, image[..., ::-1])[1].tobytes() for name, image in images.items()}
    return as_zip(tmp_path / "a.zip", files)


def two_classes(make):
    names = [(f"{split}/{name}/{i}", name) for split in ("train", "test") for name in "ab" for i in range(3)]
    return {path: make(seed, name) for seed, (path, name) in enumerate(names)}


@pytest.mark.parametrize(
    ("dtype", "bands", "suffix"),
    [
        ("u2", 1, ".png"),
        ("u2", 3, ".png"),
        ("u2", 3, ".tif"),
        ("i2", 1, ".tif"),
        ("f4", 1, ".tif"),
        ("f4", 3, ".tif"),
        ("f8", 1, ".tif"),
        ("u2", 3, ".npz"),
        ("f4", 1, ".npz"),
    ],
)
def test_one_narrow_range_is_stretched_for_all_images_in_spite_of_hot_pixels(tmp_path, dtype, bands, suffix):
    def make(seed, name):
        image = scene(seed, 9000, 9100 if name == "a" else 9200, bands).astype(dtype)
        image[3, 3] = image[9, 12] = 32_000
        image[12, 2] = 0
        return image

    result = read(stored(tmp_path, two_classes(make), suffix))
    low, high = result.as_json()["pixel_range"]
    assert abs(low - 9000) < 3 and abs(high - 9200) < 3 and "pixel values from 900" in result.sentence
    dim, bright = result.dataset.train.images[[0, -1], 0, -1, 0]
    assert abs(int(dim) - 128) < 4 and bright == 255


@pytest.mark.parametrize("suffix", [".tif", ".npz"])
def test_the_range_comes_from_training_images_or_from_the_user(tmp_path, suffix):
    images = two_classes(lambda seed, name: scene(seed, 100, 500 if seed < 6 else 900).astype(np.float32))
    path = stored(tmp_path, images, suffix)
    assert read(path).choices.pixel_range == (100, 500) and warned(read(path), "which are cut off: 6")
    assert read(path, pixel_range="0, 1000").dataset.train.images[0, 0, -1, 0] == 128
    with pytest.raises(UserError, match="black and white"):
        read(path, pixel_range="9,1")


def test_held_out_images_have_no_say_in_the_range(tmp_path):
    x = np.stack([scene(seed, 100, 500) for seed in range(8)])
    held_out = int(read(as_npz(tmp_path / "a.npz", x=x, y=[0, 1] * 4)).origins["test"][0][2:-1])
    x[held_out] *= 1.5
    assert read(as_npz(tmp_path / "a.npz", x=x, y=[0, 1] * 4)).choices.pixel_range == (100, 500)


@given(st.integers(0, 99), st.integers(1, 4), st.floats(-1e4, 1e4), st.floats(10, 1e4))
def test_a_few_hot_pixels_in_every_image_hardly_move_the_range(seed, hot, low, width):
    images = np.stack([scene(seed + i, low, low + width) for i in range(5)])
    for image, places in zip(images, np.random.default_rng(seed).integers(0, 16, (5, 2, hot)), strict=True):
        image[tuple(places)] = low + 50 * width
    black, white = depth.find_span([depth.extremes(image) for image in images])
    assert width * 0.95 < white - black < width * 2.1


def test_lone_dots_on_an_even_ground_are_the_signal():
    image = np.zeros((32, 32, 1), np.uint16)
    image[5, 5] = 3000
    assert depth.find_span([depth.extremes(image)]) == (0, 3000)


def test_a_fourth_band_is_opacity_only_if_the_user_says_so(tmp_path):
    x = noise(0, (8, 8, 8, 4))
    x[..., 3] = 0
    path = as_npz(tmp_path / "a.npz", x_train=x, y_train=[0] * 4 + [1] * 4, x_test=x, y_test=[0, 1] * 4)
    assert np.array_equal(read(path).dataset.train.images, x[..., :3]) and warned(read(path), "fourth band is dropped")
    assert (read(path, fourth_band="opacity").dataset.train.images == 255).all()

    path = as_zip(
        tmp_path / "a.zip",
        {f"{s}/{i // 4}/{i}.tif": encoded(x[i], "TIFF") for s in ("train", "test") for i in range(8)},
    )
    assert warned(read(path), "fourth_band=ignore")
    assert np.array_equal(read(path, fourth_band="ignore").dataset.train.images, x[..., :3])


@pytest.mark.parametrize(
    ("kind", "where", "fault"),
    [(np.uint16, np.s_[3:6, 3:6], 65535), (np.uint16, np.s_[:, 7], 0), (np.float32, np.s_[:5, :5], -9999)],
)
def test_clumps_and_lines_of_faulty_pixels_do_not_set_the_range(tmp_path, kind, where, fault):
    images = noise(0, (12, 16, 16)).astype(kind) + 30_000
    images[:, *where] = fault
    result = read(as_npz(tmp_path / "a.npz", x=images, y=[0, 1] * 6))
    assert result.choices.pixel_range == pytest.approx((30_000, 30_255), abs=5)
    images[:, *where] = 30_000 + 100 * 256
    path = as_npz(tmp_path / "b.npz", x=images, y=[0, 1] * 6)
    assert offers("pixel_range", *read(path).warnings)[-1] == "30000,30255"
    assert not warned(read(path, pixel_range="30000,30255"), "greys")


@pytest.mark.parametrize("image", [noise(0, (8, 8)), np.ones((8, 8), np.float64)])
def test_further_pages_of_a_tiff_are_named(tmp_path, image):
    one, stack = cv2.imencode(".tif", image)[1], cv2.imencodemulti(".tif", [image] * 3)[1]
    files = {f"{i % 2}/{i}.tif": (stack if i == 3 else one).tobytes() for i in range(4)}
    assert warned(read(as_zip(tmp_path / "a.zip", files)), "that have several: 1/3.tif.")


def test_a_tiff_with_tags_that_opencv_dislikes_prints_nothing(tmp_path, capfd):
    images = two_classes(lambda seed, name: scene(seed, 100, 500, bands=4).astype(np.uint16))
    assert warned(read(stored(tmp_path, images, ".tif")), "fourth band") and not capfd.readouterr().err
