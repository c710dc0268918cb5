"""From a picture to an input: its proportions, its recipe, its size limit, and reads that are kept."""

import io
import os

import numpy as np
import pytest
from PIL import Image

from ccl.data import catalog, kept_reads, own, storage, uploads
from ccl.data.dataset import Recipe
from ccl.data.own import limits, pictures
from ccl.errors import UserError
from tests.data.own_samples import as_folder, as_npz, as_zip, encoded, filled, noise, png_claiming, read

WIDE = np.repeat(np.array([[50, 200, 200, 100]], np.uint8), 20, axis=1).repeat(40, axis=0)  # 80×40, in four bands


@pytest.mark.parametrize("kind", ["png", "deep", "npz"])
@pytest.mark.parametrize(
    ("how", "rows", "corner"), [({}, 16, 50), ({"fit": "crop"}, 32, 200), ({"fit": "stretch"}, 32, 50)]
)
def test_pictures_keep_their_proportions_unless_stretched(tmp_path, kind, how, rows, corner):
    if kind == "npz":
        path = as_npz(tmp_path / "a.npz", x_train=[WIDE] * 4, y_train=[0, 0, 1, 1])
    else:
        content = encoded(WIDE.astype(np.uint16) * 257 if kind == "deep" else WIDE)
        path = as_zip(tmp_path / "a.zip", {f"{i % 2}/{i}.png": content for i in range(4)})
    image = read(path, **how).dataset.train.images[0, ..., 0]
    assert np.flatnonzero(image.any(axis=1)).tolist() == list(range(16 - rows // 2, 16 + rows // 2))
    assert image[16, 2] == corner


@pytest.mark.parametrize(("fit", "shape"), [("pad", (40, 40)), ("crop", (20, 20)), ("stretch", (20, 40))])
def test_small_pictures_are_square_before_a_pretrained_backbone_enlarges_them(tmp_path, fit, shape):
    path = as_npz(tmp_path / "a.npz", x_train=noise(0, (4, 20, 40)), y_train=[0, 0, 1, 1])
    assert read(path, fit=fit, input_size=112).dataset.train.images.shape[1:3] == shape
    assert read(path, fit=fit).dataset.train.images.shape[1:3] == (20, 40)


@pytest.mark.parametrize("fit", ["pad", "crop", "stretch"])
@pytest.mark.parametrize(
    ("kind", "picture"),
    [
        ("JPEG", lambda i: noise(i, (300, 200 + 40 * i, 3))),
        ("PNG", lambda i: noise(i, (30 + i, 50, 4))),
        ("PNG", lambda i: noise(i, (12, 20))),
        ("TIFF", lambda i: noise(i, (70, 90)).astype(np.uint16) + 5000),
    ],
)
def test_the_recipe_gives_a_picture_the_pixels_that_training_gave_it(tmp_path, fit, kind, picture):
    files = {f"{i % 2}/{i}.png": encoded(picture(i), kind) for i in range(4)}
    result = read(as_zip(tmp_path / "a.zip", files), fit=fit)
    file, trained = io.BytesIO(files[result.origins["train"][0]]), result.dataset.train.images[0]
    assert np.array_equal(own.read_input(file, result.dataset.recipe), trained)
    if kind != "JPEG":  # which is decoded at a fraction of its size
        assert np.array_equal(own.to_input(Image.open(file), result.dataset.recipe), trained)


def test_stretching_is_one_bilinear_resize(tmp_path):
    image = Image.fromarray(noise(0, (70, 130, 3)))
    data = read(
        as_zip(tmp_path / "a.zip", {f"{i % 2}/{i}.png": encoded(image) for i in range(4)}), fit="stretch"
    ).dataset
    assert np.array_equal(data.train.images[0], image.resize((32, 32), Image.Resampling.BILINEAR))


def test_a_named_dataset_has_a_recipe_too():
    assert catalog.load("fashion").recipe == Recipe((28, 28), channels=1, fit="crop")


def jpeg_claiming(width, height, **options):
    content = encoded(noise(0), "JPEG", **options)
    at = content.index(b"\xff\xc2" if options else b"\xff\xc0") + 5
    return io.BytesIO(content[:at] + height.to_bytes(2) + width.to_bytes(2) + content[at + 4 :])


def test_a_phones_largest_photo_is_read_in_little_memory_even_on_a_server():
    room = limits.ReadLimits.for_uploads_of(2**20).pixels_at_once
    assert pictures.inspect(jpeg_claiming(16320, 12240), room)[:2] == ((16320, 12240), 2040 * 1530)
    for held_whole in (jpeg_claiming(16320, 12240, progressive=True), io.BytesIO(png_claiming(16320, 12240))):
        assert pictures.inspect(held_whole).weight == 16320 * 12240
        with pytest.raises(pictures.Unreadable, match="25,000,000"):
            pictures.inspect(held_whole, room)


def test_a_photo_of_64_megapixels_is_not_skipped(tmp_path):
    files = filled("ash", "elm") | {"elm/big.jpg": encoded(Image.new("L", (9248, 6936), 90), "JPEG")}
    result = read(as_zip(tmp_path / "a.zip", files))
    assert not result.skipped and result.as_json()["counts"] == {"ash": 5, "elm": 6}


def test_a_huge_picture_is_shrunk_at_once_and_still_turned_upright(monkeypatch):
    monkeypatch.setattr(pictures, "HUGE_PIXELS", 1000)
    monkeypatch.setattr(pictures, "SHRUNK_PIXELS", 800)
    exif = Image.Exif()
    exif[0x0112] = 6
    image = pictures.decode(io.BytesIO(encoded(WIDE, exif=exif)), 32)
    assert (image.size, image.getpixel((0, 0))) == ((20, 40), 50)


@pytest.mark.parametrize("kept_bytes", [0, 90])
def test_a_half_copied_picture_is_warned_of(tmp_path, kept_bytes):
    files = filled("ash", "elm") | {"elm/cut.png": encoded(noise(0))[:kept_bytes]}
    result = read(as_zip(tmp_path / "a.zip", files))
    assert "Pictures that cannot be read are left out (1): elm/cut.png." in result.warnings


def test_only_a_visitors_upload_has_the_servers_limits(tmp_path, monkeypatch):
    monkeypatch.setenv("CCL_UPLOAD_MB", "1")
    np.savez_compressed(tmp_path / "a.npz", x_train=np.zeros((4, 1100, 1100), np.uint8), y_train=[0, 0, 1, 1])
    content = (tmp_path / "a.npz").read_bytes()
    assert len(catalog.load(uploads.keep(uploads.LOCAL, "a.npz", content)).train) == 2
    with pytest.raises(UserError, match="the limit is 4,194,304"):
        catalog.load(uploads.keep("visitor", "a.npz", content))


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(kept_reads, "WORTH_KEEPING_SECONDS", -1)
    root = as_folder(tmp_path / "data", {f"{i % 2}/{i}.bmp": encoded(noise(i), "BMP") for i in range(10)})
    first = catalog.load(str(root))
    catalog._loaded.clear()
    return root, first


@pytest.mark.parametrize("in_memory", [0, 10**6])
def test_a_kept_read_decodes_nothing(kept, monkeypatch, in_memory):
    monkeypatch.setattr(storage, "MAX_BYTES_IN_MEMORY", in_memory)
    monkeypatch.setattr(pictures, "decode", lambda *_: pytest.fail("decoded"))
    again = catalog.load(str(kept[0]))
    assert (again.fingerprint, again.recipe) == (kept[1].fingerprint, kept[1].recipe)
    assert isinstance(again.train.images, storage.OnDisk) == (not in_memory)


def test_a_damaged_kept_read_is_read_again(kept):
    (file,) = storage.folder().glob("*/train.npy")
    file.write_bytes(file.read_bytes()[:-50] + bytes(50))
    assert np.array_equal(catalog.load(str(kept[0])).train.images, kept[1].train.images)


@pytest.mark.skipif(os.name == "nt", reason="Windows gives no time of a file's last change")
def test_a_photo_rewritten_with_the_same_size_and_time_is_read_again(kept):
    file = kept[0] / "0/0.bmp"
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:  # until the file system's clock has ticked
        file.write_bytes(encoded(noise(99), "BMP"))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    data = catalog.load(str(kept[0]))
    assert any(np.array_equal(image, noise(99)) for split in (data.train, data.test) for image in split.images)
