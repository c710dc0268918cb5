"""One input for each kind that users have reported as misread, with its right reading, through the command line."""

import io
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import ccl
from ccl import RunConfig
from ccl.data import catalog
from tests.data.own_samples import as_folder, as_npz, as_zip, encoded, filled, noise, offers

TREES = ("ash", "elm", "oak", "yew")
TWENTY = dict.fromkeys(TREES, 20)


@pytest.fixture
def check(command):
    return lambda path, *options: command("data", "check", str(path), *options, "--json")


@pytest.fixture
def folder(tmp_path):
    return lambda files: as_folder(tmp_path / "data", files)


def says(report, *words):
    return any(all(word in warning for word in words) for warning in report["warnings"])


def joint(path):
    """With the defaults, but for the number of epochs."""
    return ccl.train(RunConfig(dataset=path, method="joint", epochs=12, device="cpu")).metrics["average_accuracy"]


def test_four_directions_are_learned_since_nothing_is_mirrored(folder):
    wedge = np.zeros((12, 12), np.uint8)
    for column in range(2, 10):
        wedge[6 - column // 2 : 6 + column // 2, column] = 150
    turned = {f"{turns}/{i}.png": np.rot90(wedge, turns) for turns in range(4) for i in range(50)}
    path = folder({name: encoded(image + noise(n, (12, 12)) // 4) for n, (name, image) in enumerate(turned.items())})
    assert joint(path) >= 95


def test_a_narrow_range_of_16_bits_is_stretched_and_learned(check, folder):
    labels, images = np.arange(200) % 4, 50_000 + noise(0, (200, 12, 12)).astype(np.uint16) // 10
    for image, label in zip(images, labels, strict=True):
        image[2 : 4 + 2 * label] += 45
    path = folder({f"{TREES[label]}/{i}.png": encoded(images[i]) for i, label in enumerate(labels)})
    report = check(path)
    assert report["pixel_range"] == [50_000, 50_070] and "50000 to 50070" in report["reading"]
    assert joint(path) >= 95


def test_float_pictures_share_one_scale(folder):
    levels = {"faint": np.float32(300), "strong": np.float32(900)}
    files = {f"{n}/{i}.tif": encoded(v + noise(i, (8, 8)) // 4, "TIFF") for n, v in levels.items() for i in range(5)}
    train = catalog.load(str(folder(files))).train
    assert train.images[train.labels == 0].max() < 30 and train.images[train.labels == 1].min() > 225


def test_classes_above_portions(check, folder):
    report = check(folder(filled(*(f"{tree}/split_{n}" for tree in TREES for n in (1, 2)), count=10)))
    assert (report["counts"], report["domains"]) == (TWENTY, [])


def test_splits_called_dir(check, folder):
    files = filled(*(f"train_dir/{t}" for t in TREES), count=20) | filled(*(f"val_dir/{t}" for t in TREES), count=7)
    report = check(folder(files))
    assert (report["classes"], report["domains"]) == (list(TREES), [])
    assert report["splits"] == {"train": 80, "validation": 0, "test": 28}


def test_a_fourth_band_is_no_opacity(check, tmp_path):
    images = noise(0, (8, 8, 8, 4))
    path = as_npz(tmp_path / "a.npz", x=images[:4], y=[0, 0, 1, 1], x_test=images[4:], y_test=[0, 0, 1, 1])
    assert says(check(path), "fourth band is dropped")
    assert np.array_equal(catalog.load(str(path)).train.images, images[:4, ..., :3])


def test_labels_from_one_beside_ten_names(check, tmp_path):
    path = as_npz(tmp_path / "a.npz", x=noise(0, (20, 8, 8)), y=np.arange(20) % 10 + 1, classes=list("0123456789"))
    assert says(check(path), "label 1 is named '0'")


def test_one_folder_and_a_table(check, folder, tmp_path):
    table = "\n".join(["filename,label", *(f"{i}.png,{TREES[i % 4]}" for i in range(80))]).encode()
    path = folder(filled("images", count=80))
    (tmp_path / "outside.csv").write_bytes(table)
    assert check(path, "--labels", str(tmp_path / "outside.csv"))["counts"] == TWENTY
    assert check(folder({"labels.csv": table}))["counts"] == TWENTY


def test_classes_in_the_names(check, folder):
    files = {f"train/{TREES[i % 2]}.{i}.png": encoded(noise(i)) for i in range(40)}
    assert check(folder(files))["counts"] == {"ash": 20, "elm": 20}


def test_a_class_that_validation_lacks(check, folder):
    folders = {f"{split}/{tree}" for split in ("train", "valid", "test") for tree in TREES} - {"valid/elm"}
    assert says(check(folder(filled(*sorted(folders)))), "validation split has no elm")


def test_an_empty_class(check, folder):
    (folder(filled(*TREES[:3])) / "yew").mkdir()
    report = check(folder({}))
    assert report["classes"] == list(TREES[:3]) and says(report, "left out: yew")


def test_annotations_for_a_loose_validation_folder(check, folder):
    files = filled(*(f"train/{tree}/images" for tree in TREES), count=20) | filled("val/images", count=28)
    files["val/val_annotations.txt"] = "".join(f"{i}.png\t{TREES[i % 4]}\t1\t2\t7\t7\n" for i in range(28)).encode()
    report = check(folder(files))
    assert (report["counts"], report["splits"]["train"], report["splits"]["test"]) == (dict.fromkeys(TREES, 27), 80, 28)


def test_two_levels_that_name_a_class_together(check, folder):
    path = folder(filled(*(f"{script}/sign{n}" for script, signs in (("Latin", 3), ("Thai", 4)) for n in range(signs))))
    assert "class/class" in offers("layout", *check(path)["warnings"])
    assert len(check(path, "--layout", "class/class")["classes"]) == 7


def test_an_order_of_folders_numbered_from_one(command, folder):
    options = ["--dataset", str(folder(filled(*"1234"))), "--method", "sgd", "--tasks", "4", "--epochs", "1"]
    output = command("train", *options, "--set", "class_order=4,3,2,1")
    assert ccl.list_runs()[0].manifest.task_names == ["4", "3", "2", "1"]
    assert "is read as: 4 classes from folder level 1" in output.err and "Warning: Tiny classes" in output.err


def test_a_zip_with_names_in_gbk(check, tmp_path):
    path = as_zip(tmp_path / "a.zip", filled("AAAA", "BBBB"), zipfile.ZIP_STORED)
    path.write_bytes(
        path.read_bytes().replace(b"AAAA/", "松树/".encode("gbk")).replace(b"BBBB/", "榆树/".encode("gbk"))
    )
    encoding = offers("encoding", *check(path)["warnings"])[0]
    assert check(path, "--set", f"encoding={encoding}")["classes"] == ["松树", "榆树"]


def test_a_tar_archive(check, folder, tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(folder(filled(*TREES, count=20)), ".")
    assert check(tmp_path / "a.tar.gz")["counts"] == TWENTY


def test_a_parquet_file(check, tmp_path):
    images = [{"bytes": encoded(noise(i)), "path": None} for i in range(80)]
    pq.write_table(pa.table({"image": images, "label": np.arange(80) % 4}), tmp_path / "a.parquet")
    assert check(tmp_path / "a.parquet")["counts"] == dict.fromkeys("0123", 20)


def test_the_check_says_the_reading_and_draws_each_class(command, folder, tmp_path):
    colours = {"blue": (0, 0, 200), "red": (200, 0, 0)}
    path = folder({f"{n}/{i}.png": encoded(Image.new("RGB", (8, 8), c)) for n, c in colours.items() for i in range(3)})
    output = command("data", "check", str(path), "--sheet", str(tmp_path / "sheet.png"))
    assert "Read as: 2 classes from folder level 1;" in output.out and "Copy in test: blue/" in output.out
    sheet = Image.open(io.BytesIO((tmp_path / "sheet.png").read_bytes()))
    assert [sheet.getpixel((250, y)) for y in (30, 100)] == list(colours.values())
