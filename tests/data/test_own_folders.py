import io
import json
import os
import tempfile
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccl.data import own
from ccl.data.own import limits, pictures
from ccl.errors import UserError
from tests.data.own_samples import (
    as_folder,
    as_npz,
    as_zip,
    encoded,
    filled,
    lowered,
    noise,
    png_claiming,
    sizes,
    warned,
)


@pytest.fixture(params=["folder", "zip"])
def read(request, tmp_path):
    write = as_folder if request.param == "folder" else as_zip
    return lambda files, progress=None, **how: own.read(write(tmp_path / "data", files), own.Reading(**how), progress)


def reasons(result):
    return {skipped.path: skipped.reason for skipped in result.skipped}


def grid(pattern, *levels):
    return [pattern.format(a, b) for a in levels[0] for b in (levels[1] if levels[1:] else [""])]


PETS = ("cat", "dog")


@pytest.mark.parametrize(
    ("folders", "domains", "expected"),
    [
        (PETS, (), (8, 0, 2)),
        (grid("export/v2/{}", PETS), (), (8, 0, 2)),
        (grid("train/{}", PETS), (), (8, 0, 2)),
        (grid("{}/images", PETS), (), (8, 0, 2)),
        (grid("{}/{}", ["Training", "VAL", "test_set"], PETS), (), (10, 10, 10)),
        (grid("{}/{}", ["train", "valid"], PETS), (), (10, 0, 10)),
        (grid("all/{0}/{0}/{1}", ["seg_train", "seg_test"], PETS), (), (10, 0, 10)),
        (grid("{}/images/{}", ["train2017", "test2017"], PETS), (), (10, 0, 10)),
        (grid("{}/{}", PETS, ["train", "test"]), (), (10, 0, 10)),
        (grid("{}/{}", ["photo", "sketch"], PETS), ("photo", "sketch"), (16, 0, 4)),
        (grid("{}/{}", ["a/train", "a/test", "b/train", "b/test"], PETS), ("a", "b"), (20, 0, 20)),
        (grid("{}/{}", ["train/a", "test/a", "train/b", "test/b"], PETS), ("a", "b"), (20, 0, 20)),
        (grid("{}/{}", ["a/train", "a/test", "b/train"], PETS), ("a", "b"), (18, 0, 12)),
        (grid("{}/{}", ["train/photo", "test/sketch"], PETS), (), (8, 0, 12)),
        (["cat/siamese", "cat/persian", "dog/pug", "dog/collie"], (), (16, 0, 4)),
        (["cat", "cat/more", "dog"], (), (12, 0, 3)),
    ],
)
def test_layouts(read, folders, domains, expected):
    result = read(filled(*folders))
    assert (result.dataset.classes, result.dataset.domains, sizes(result)) == (PETS, domains, expected)
    assert not result.skipped


@pytest.mark.parametrize("pattern", [["{}"], ["train/{}", "test/{}"], ["photo/{}", "sketch/{}"]])
def test_a_train_can_be_a_class(read, pattern):
    classes = ("blood test", "bullet_train", "bus", "train")
    assert read(filled(*(p.format(c) for p in pattern for c in classes))).dataset.classes == classes


def test_each_picture_gets_its_own_split_domain_and_class(read):
    places = [(s, d, c) for s in range(2) for d in range(2) for c in range(3)]
    files = {
        f"{('train', 'test')[s]}/d{d}/c{c}/x.png": encoded(np.full((8, 8, 3), (s, d, c), np.uint8))
        for s, d, c in places
    }
    data = read(files).dataset
    for s, split in enumerate((data.train, data.test)):
        stated = [[s, d, c] for d, c in zip(split.domains, split.labels, strict=True)]
        assert split.images[:, 0, 0].tolist() == stated == [list(p) for p in places if p[0] == s]


def test_litter_and_broken_files_are_listed_with_their_reasons(read):
    jpeg = encoded(noise(1, (200, 200, 3)), "JPEG")
    extra = {
        "pets/.ipynb_checkpoints/0.png": jpeg,
        "__MACOSX/pets/cat/._0.png": b"fork",
        "pets/cat/Thumbs.db": b"db",
        "pets/cat/half.jpg": jpeg[: len(jpeg) // 2],
        "pets/cat/empty.png": b"",
        "pets/cat/giant.png": png_claiming(16000, 16000),
        "pets/dog/bomb.png": png_claiming(60_000, 60_000),
        "pets/preview.jpg": jpeg,
        "docs/figure.jpg": jpeg,
        "pets/fox/1.heic": b"unknown",
    }
    result = read(filled("pets/cat", "pets/dog") | extra)
    report = json.loads(json.dumps(result.as_json()))
    assert report["counts"] == {"cat": 5, "dog": 5}
    assert report["image_shape"] == [8, 8, 3]  # the half JPEG has no say in the size
    expected = {
        "__MACOSX": "hidden",
        "docs/figure.jpg": "outside",
        "pets/.ipynb_checkpoints": "hidden",
        "pets/cat/empty.png": "not a picture",
        "pets/cat/giant.png": "limit",
        "pets/cat/half.jpg": "damaged",
        "pets/cat/Thumbs.db": "system",
        "pets/dog/bomb.png": "limit",
        "pets/fox/1.heic": "supported format",
        "pets/preview.jpg": "outside",
    }
    assert [entry["path"] for entry in report["skipped"]] == list(expected)
    assert all(word in reasons(result)[path] for path, word in expected.items())
    assert warned(result, "pets/fox")


def test_the_content_decides_and_not_the_suffix(read):
    files = filled(*PETS) | {"cat/scan": encoded(noise(90), "BMP"), "dog/A.JPG": encoded(noise(91))}
    assert read(files).as_json()["counts"] == {"cat": 6, "dog": 6}


def test_names_match_between_splits(read):
    apart = unicodedata.normalize("NFD", "café")
    result = read(filled("train/Café", "train/猫", f"test/{apart}", "test/猫"))
    assert result.as_json()["counts"] == {"Café": 10, "猫": 10}


def test_letters_side_by_side_stay_apart(tmp_path):
    result = own.read(as_zip(tmp_path / "a.zip", filled("train/A", "train/a", "test/A", "test/a")))
    assert result.as_json()["counts"] == {"A": 10, "a": 10}


@pytest.mark.parametrize(("raw", "name"), [("ü".encode(), "ü"), ("üx".encode("cp437"), "üx")])
def test_zip_names_without_a_stated_encoding(tmp_path, raw, name):
    path = as_zip(tmp_path / "a.zip", filled("cat", "ZZ"), zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"ZZ/", raw + b"/"))
    assert own.read(path).dataset.classes == ("cat", name)


def test_zip_with_backslashes(tmp_path):
    files = {name.replace("/", "\\"): content for name, content in filled("x/cat", "x/dog").items()}
    assert own.read(as_zip(tmp_path / "a.zip", files)).dataset.classes == PETS


def test_a_damaged_zip_member_is_skipped(tmp_path):
    files = filled(*PETS)
    path = as_zip(tmp_path / "a.zip", files, zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(files["dog/1.png"], files["dog/2.png"]))
    assert "CRC" in reasons(own.read(path))["dog/1.png"]


def test_classes_that_cannot_be_scored_are_mended_or_reported(read):
    folders = [*grid("{}/{}", ["train", "test"], PETS), "train/fox", "test/ant"]
    result = read(filled(*folders) | {"train/bee/0.png": encoded(noise(99))})
    assert result.dataset.classes == ("cat", "dog", "fox")
    assert np.bincount(result.dataset.test.labels).tolist() == [5, 5, 1]
    assert warned(result, "given for fox") and warned(result, "left out: ant, bee")
    assert len(result.skipped) == 6


def test_an_unlabelled_test_folder_is_left_out(read):
    result = read(filled("train/cat", "train/dog", "test"))
    assert sizes(result) == (8, 0, 2) and len(result.skipped) == 5


def test_warnings(read):
    files = filled("train/cat", count=30) | {
        name: encoded(noise(100 + i)) for i, name in enumerate(filled("train/dog", "test/cat", "test/dog"))
    }
    files["test/cat/copy.png"] = files["train/dog/copy.png"] = files["train/cat/3.png"]
    result = read(files)
    assert warned(result, "'cat' has 30 training images and 'dog' has 6")
    assert warned(result, "noisy results: dog (6)")
    assert warned(result, "1 of 11 test images, in cat")
    assert warned(result, "two classes: cat and dog")


def test_clean_data_gives_no_warning_and_full_progress(read):
    calls = []
    result = read(filled(*PETS, count=15), progress=lambda *call: calls.append(call))
    assert result.warnings == () and calls == [(i + 1, 30) for i in range(30)]


@pytest.mark.parametrize(
    ("shapes", "size", "expected"),
    [
        ([(28, 20), (28, 20)], None, (28, 20, 1)),
        ([(64, 64), (64, 64, 3)], None, (64, 64, 3)),
        ([(65, 64), (65, 64)], None, (32, 32, 1)),
        ([(28, 20, 3), (20, 28, 3)], None, (32, 32, 3)),
        ([(28, 28), (28, 28)], 48, (48, 48, 1)),
    ],
)
def test_training_size(read, shapes, size, expected):
    files = {f"{c}/{i}.png": encoded(noise(i, shape)) for c in PETS for i, shape in enumerate(shapes)}
    assert read(files, image_size=size).dataset.train.images.shape[1:] == expected


@given(
    counts=st.lists(st.integers(2, 13), min_size=2, max_size=4),
    shape=st.sampled_from([(8, 8, 3), (9, 12), (70, 40, 3), (8, 8, 4)]),
    size=st.sampled_from([None, 16]),
)
def test_folder_zip_and_npz_give_one_stratified_dataset(counts, shape, size):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    images = noise(1, (len(labels), *shape))
    files = {f"{8 + label}/img{i}.png": encoded(images[i]) for i, label in enumerate(labels)}
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        paths = [
            as_folder(root / "a", files),
            as_zip(root / "a.zip", dict(reversed(files.items()))),
            as_npz(root / "a.npz", x_train=images, y_train=8 + labels),
        ]
        first, *others = (own.read(path, own.Reading(size, fourth_band="opacity")).dataset for path in paths)
    assert all(other.fingerprint == first.fingerprint for other in others)
    assert np.bincount(first.test.labels).tolist() == [max(1, round(count / 5)) for count in counts]
    assert len({image.tobytes() for s in (first.train, first.test) for image in s.images}) == sum(counts)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.png": encoded(noise(0))}, "their folders name no classes"),
        ({"cat/1.txt": b"x"}, "cat/1.txt"),
        (filled("cat"), "two classes"),
        (filled("train/cat", "train/dog", "test/0", "test/1", count=1), "same name in every split"),
        ({f"{c}/1.png": png_claiming(90, 90) for c in PETS}, "damaged"),
        (filled("/".join("d" * 13)), "levels of folders"),
    ],
)
def test_unusable_data_is_explained(read, files, message):
    with pytest.raises(UserError, match=message):
        read(files)


def test_wrong_paths_and_sizes(tmp_path):
    path = as_zip(tmp_path / "a.zip", filled(*PETS))
    with pytest.raises(UserError, match="8 to 224"):
        own.read(path, own.Reading(0))
    with pytest.raises(UserError, match="no file or folder"):
        own.read(tmp_path / "absent")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match="cut off"):
        own.read(path)


@pytest.mark.parametrize("limit", ["MAX_FILES", "total_bytes", "total_pixels", "result_bytes", "MAX_CLASSES"])
def test_limits_refuse_before_decoding(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(pictures, "decode", lambda *_: pytest.fail("decoded"))
    with pytest.raises(UserError, match="the limit is 1"):
        own.read(as_zip(tmp_path / "a.zip", filled(*PETS)), own.Reading(32), limits=lowered(monkeypatch, limit))


def test_zip_bombs_are_refused_unopened(tmp_path, monkeypatch):
    path = as_zip(tmp_path / "a.zip", {"cat/1.png": bytes(2_000_000)})
    monkeypatch.setattr(limits, "RATIO_COUNTS_FROM_BYTES", 1_000_000)
    with pytest.raises(UserError, match="unpacks to 2,000,000 bytes"):
        own.read(path)
    with pytest.raises(UserError, match="other than Deflate"):
        own.read(as_zip(path, filled(*PETS), zipfile.ZIP_BZIP2))


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_links_are_followed_but_not_in_circles(tmp_path):
    root = as_folder(tmp_path / "data", filled("cat"))
    (root / "dog").symlink_to(as_folder(tmp_path / "elsewhere", filled(".")))
    (root / "cat/up").symlink_to(root)
    (root / "cat/self").symlink_to(root / "cat/self")
    os.mkfifo(root / "cat/pipe.png")
    result = own.read(root)
    assert result.as_json()["counts"] == {"cat": 5, "dog": 5}
    assert set(reasons(result)) == {"cat/up", "cat/self", "cat/pipe.png"}


def test_signature_follows_the_data(tmp_path):
    root = as_folder(tmp_path / "data", filled(*PETS))
    seen = [own.signature(root)]
    assert own.signature(root) == seen[0]
    for change in (
        lambda: (root / "cat/0.png").rename(root / "dog/9.png"),
        lambda: (root / "cat/1.png").write_bytes(b"x"),
        lambda: os.utime(root / "cat/2.png", (1, 1)),
    ):
        change()
        seen.append(own.signature(root))
    assert len({*seen, own.signature(root / "cat/2.png"), own.signature(root / "absent")}) == 6


def test_an_upload_keeps_its_proportions():
    assert own.decode_picture(io.BytesIO(encoded(noise(0, (400, 800)), "JPEG")), 100).shape == (50, 100, 3)
    for content, message in ((b"text", "not a picture"), (png_claiming(16000, 16000), "16000×16000")):
        with pytest.raises(UserError, match=message):
            own.decode_picture(io.BytesIO(content), 100)


@pytest.mark.parametrize(("sides", "kept"), [((32, 32), 32), ((96, 96), 96), ((32, 40), 112), ((150, 150), 112)])
def test_a_pretrained_backbone_gets_pictures_at_their_own_size_up_to_its_input(tmp_path, sides, kept):
    files = {f"{i % 2}/{i}.png": encoded(noise(i, (sides[i % 2], sides[i % 2], 3))) for i in range(4)}
    found = own.read(as_zip(tmp_path / "a.zip", files), own.Reading(input_size=112))
    assert found.dataset.train.images.shape[1:] == (kept, kept, 3)
