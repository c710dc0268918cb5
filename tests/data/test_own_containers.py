import io
import json
import re
import tarfile
import zipfile

import joblib
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pillow_heif import from_pillow

from ccl.data import catalog, own
from ccl.data.own import decoding, limits
from ccl.errors import UserError
from tests.data.own_samples import (
    as_folder,
    as_zip,
    counts,
    encoded,
    filled,
    lowered,
    noise,
    offers,
    read,
    sizes,
    warned,
)

FILES = filled("ash", "elm")


def as_tar(path, files, mode="w:gz", links=(), **options):
    with tarfile.open(path, mode, **options) as archive:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
        for name, target in links:
            header = tarfile.TarInfo(name)
            header.type, header.linkname = tarfile.SYMTYPE, target
            archive.addfile(header)
    return path


def as_parquet(path, labels, names=None, first=0, **more):
    images = [{"bytes": encoded(noise(first + i)), "path": None} for i in range(len(labels))]
    table = pa.table({"img": images, "label": labels, **more})
    if names:
        features = {"img": {"_type": "Image"}, "label": {"names": names, "_type": "ClassLabel"}}
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path)
    return path


@pytest.mark.parametrize(
    ("name", "mode"), [("a.tar", "w"), ("a.tar.gz", "w:gz"), ("a.TBZ2", "w:bz2"), ("a.tar.xz", "w:xz")]
)
def test_a_tar_is_read_as_its_folder(tmp_path, name, mode):
    path = as_tar(tmp_path / name, {f"./{name}": content for name, content in FILES.items()}, mode)
    assert read(path).dataset.fingerprint == read(as_folder(tmp_path / "data", FILES)).dataset.fingerprint


def test_links_in_a_tar_stay_inside_it(tmp_path):
    (tmp_path / "outside.png").write_bytes(encoded(noise(50)))
    links = [("elm/in.png", "../ash/0.png"), ("elm/out.png", str(tmp_path / "outside.png"))]
    result = read(as_tar(tmp_path / "a.tgz", FILES, links=links))
    assert counts(result) == {"ash": 5, "elm": 6} and [skipped.path for skipped in result.skipped] == ["elm/out.png"]


@pytest.mark.parametrize(("mode", "kept"), [("w:gz", 1500), ("w", 7 * 1024), ("w", 7 * 1024 + 600), ("w", 0)])
def test_a_cut_tar_is_refused(tmp_path, mode, kept):
    path = as_tar(tmp_path / "a.tar", FILES, mode)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match="cut off"):
        read(path)


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz", "zip"])
@pytest.mark.parametrize("lost", [slice(3, 8), slice(5, 8), slice(2, 4)])
def test_an_archive_with_zeros_in_place_of_some_eighths_is_refused(tmp_path, mode, lost):
    files = filled("ash", "elm", count=40)
    path = as_zip(tmp_path / "a.zip", files) if mode == "zip" else as_tar(tmp_path / "a.tar", files, mode)
    eighths = np.array_split(np.frombuffer(bytearray(path.read_bytes()), np.uint8), 8)
    for eighth in eighths[lost]:
        eighth[:] = 0
    path.write_bytes(b"".join(eighths))
    with pytest.raises(UserError, match=r"incomplete|cut off"):
        read(path)


@pytest.mark.parametrize("record", [512, 10_240, 2**16])
def test_a_tar_may_be_padded_to_any_usual_record(tmp_path, record):
    for count in range(2, 13):
        path = as_tar(tmp_path / "a.tar", filled("ash", "elm", count=count), "w")
        content = path.read_bytes()[: 2048 * count + 1024]
        path.write_bytes(content + bytes(-len(content) % record))
        assert counts(read(path)) == {"ash": count, "elm": count}


def test_a_file_behind_a_link_keeps_its_suffix(tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    (tmp_path / "trees.csv").write_text("".join(f"{name},{name[-5] < '3'}\n" for name in FILES))
    files = (as_parquet(tmp_path / "a.parquet", [0, 1] * 5), as_tar(tmp_path / "a.tgz", FILES), tmp_path / "trees.csv")
    for number, file in enumerate(files):
        (snapshot / file.name).symlink_to(file.rename(tmp_path / f"blob{number}"))
    assert catalog.load(str(snapshot / "a.parquet")).classes == ("0", "1")
    assert catalog.load(str(snapshot / "a.tgz")).classes == ("ash", "elm")
    assert catalog.canonical_labels(str(snapshot), str(snapshot / "trees.csv")) == "trees.csv"


@pytest.mark.parametrize("limit", ["MAX_FILES", "total_bytes", "total_pixels", "MAX_CLASSES"])
def test_the_limits_hold_for_every_container(tmp_path, monkeypatch, limit):
    for path in (as_tar(tmp_path / "a.tgz", FILES), as_parquet(tmp_path / "a.parquet", [0, 1] * 3)):
        with pytest.raises(UserError, match="the limit is 1"):
            own.read(path, limits=lowered(monkeypatch, limit))


def test_what_unpacks_to_too_much_or_lies_too_deep_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_COUNTS_FROM_BYTES", 1_000_000)
    pq.write_table(pa.table({"image": [bytes(100_000)] * 200, "label": [0, 1] * 100}), tmp_path / "a.parquet")
    for path, message in (
        (tmp_path / "a.parquet", "unpacks to"),
        (as_tar(tmp_path / "a.tgz", {"ash/1.png": bytes(2_000_000)}), "unpacks to"),
        (as_tar(tmp_path / "b.tgz", filled("/".join("d" * 13))), "levels of folders"),
        (as_tar(tmp_path / "c.tgz", {"a" * 100_000: b""}), "damaged"),
    ):
        with pytest.raises(UserError, match=message):
            read(path)


def test_one_parquet_file(tmp_path):
    result = read(as_parquet(tmp_path / "a.parquet", [0, 1, 2] * 5))
    assert counts(result) == {"0": 5, "1": 5, "2": 5}
    assert np.array_equal(result.dataset.test.images[0], noise(int(result.origins["test"][0][10:-1])))


def test_a_hugging_face_repository(tmp_path):
    for first, (name, labels) in enumerate(
        [
            ("train-00000-of-00002", [0] * 4),
            ("train-00001-of-00002", [1] * 4),
            ("validation-0", [1, 0]),
            ("test-0", [-1] * 3),
        ]
    ):
        as_parquet(tmp_path / "data" / f"{name}.parquet", labels, ["yew", "ash"], 10 * first)
    result = read(tmp_path)
    assert (result.dataset.classes, sizes(result)) == (("yew", "ash"), (8, 0, 2))
    assert warned(result, "without a label are left out: data/test-0.parquet[0]")


@pytest.mark.parametrize(
    ("pattern", "numbers", "missing"),
    [
        ("data/train-{:05}-of-00004-ab{}.parquet", (0, 1, 3), "data/train-00002-of-00004"),
        ("train-{:05}-of-00003.parquet", (0, 1), "train-00002-of-00003"),
        ("train-{:05}-of-00003.parquet", (1, 2), "train-00000-of-00003"),
        ("trees_{}_of_3.parquet", (1, 2), "trees_3_of_3"),
        ("part{}of3", (1, 3), "part2of3"),
    ],
)
def test_a_missing_shard_is_refused_until_the_names_promise_no_more(tmp_path, pattern, numbers, missing):
    for root, names in ((tmp_path / "a", pattern), (tmp_path / "b", re.sub(r"[_-]?of[_-]?\d+", "", pattern))):
        root.mkdir()
        for number in numbers:
            path = root / names.format(number, number)
            if path.suffix:
                as_parquet(path, [0, 1] * 5, first=10 * number)
            else:
                as_folder(path, FILES)
    with pytest.raises(UserError, match=rf"Missing: {missing}\. "):
        read(tmp_path / "a")
    assert sum(sizes(read(tmp_path / "b"))) == 10 * len(numbers)


def test_what_only_may_be_incomplete_is_named(tmp_path):
    for name in ("0000", "0001", "0003"):
        as_parquet(tmp_path / "a" / f"{name}.parquet", [0, 1], first=10 * int(name))
    (tmp_path / "a" / "folds.csv").write_text("id,fold")
    assert warned(read(tmp_path / "a"), "lack 0002.parquet") and warned(read(tmp_path / "a"), "not used: folds.csv")
    assert warned(read(as_zip(tmp_path / "a.zip", filled("ash/batch_1", "ash/batch_3", "elm"))), "lack ash/batch_2")
    assert warned(read(as_zip(tmp_path / "a.zip", FILES | {"elm/5.png.part": b""})), "downloads: elm/5.png.part")
    assert warned(read(as_tar(tmp_path / "trees-1-of-4.tgz", FILES)), "one of 4 parts")
    assert warned(read(as_parquet(tmp_path / "a-00000-of-00002.parquet", [0, 1] * 2)), "one of 2 parts")
    assert warned(read(as_zip(tmp_path / "a.zip", filled("1 of 3", "3 of 3"))), "lack 2 of 3")
    assert not warned(read(as_zip(tmp_path / "a.zip", filled("a/1of2/ash", "b/2of2/elm"))), "incomplete")


def test_the_columns_of_a_parquet_file(tmp_path):
    path = as_parquet(
        tmp_path / "a.parquet", [0, 1, 2, 3] * 2, coarse_label=list("abab") * 2, split=["train"] * 4 + ["test"] * 4
    )
    assert sizes(read(path)) == (4, 0, 4)
    assert counts(read(path, label_column=offers("label_column", *read(path).warnings)[0])) == {"a": 4, "b": 4}
    pq.write_table(pa.table({"image": ["1.png"], "label": [0]}), path)
    with pytest.raises(UserError, match="no column of pictures"):
        read(path)


def test_parquet_files_that_may_not_belong_together_are_named(tmp_path):
    for shard in ("small/train-00000-of-00002-ab12", "small/train-00001-of-00002-cd34", "small/test-0"):
        as_parquet(tmp_path / f"{shard}.parquet", [0, 1])
    assert not warned(read(tmp_path), "merged")
    as_parquet(tmp_path / "large/train-0.parquet", [0, 1])
    assert warned(read(tmp_path), "merged for training: large/train-0.parquet, small/train-00000")


def test_the_images_of_a_parquet_file_win_over_its_masks(tmp_path):
    columns = {"mask": [encoded(noise(0) * 0)] * 4, "image": [encoded(noise(0))] * 4, "label": [0, 1] * 2}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    result = read(tmp_path / "a.parquet")
    assert np.array_equal(result.dataset.train.images[0], noise(0)) and warned(result, "not from mask")


def test_heic_photos(tmp_path):
    files = {}
    for name, colour in (("red", (200, 30, 30)), ("blue", (30, 30, 200))):
        from_pillow(Image.new("RGB", (64, 64), colour)).save(photo := io.BytesIO())
        files |= {f"{name}/IMG_{i}.HEIC": photo.getvalue() for i in range(2)}
    images = read(as_zip(tmp_path / "a.zip", files)).dataset.train.images
    assert np.abs(images[:, 9, 9].astype(int) - [(30, 30, 200), (200, 30, 30)]).max() < 6


@pytest.mark.parametrize(
    ("encoding", "names"), [("gbk", ("松树", "模模")), ("cp932", ("さく", "表示")), ("cp866", ("клен", "липа"))]
)
def test_names_in_another_encoding(tmp_path, encoding, names):
    path = as_zip(tmp_path / "a.zip", filled("AAAA", "BBBB"), zipfile.ZIP_STORED)
    for old, new in zip((b"AAAA/", b"BBBB/"), names, strict=True):
        path.write_bytes(path.read_bytes().replace(old, f"{new}/".encode(encoding)))
    for archive in (
        path,
        as_tar(tmp_path / "a.tar", filled(*names), "w", format=tarfile.GNU_FORMAT, encoding=encoding),
    ):
        assert encoding in offers("encoding", *read(archive).warnings)
        result = read(archive, encoding=encoding)
        assert result.dataset.classes == names and not warned(result, "encoding")
    with pytest.raises(UserError, match="Unknown encoding"):
        read(path, encoding="base64")


@pytest.mark.parametrize(("setting", "pool"), [("SMALL_PIXELS", "threads"), ("PICTURES_PER_PROCESS", "processes")])
def test_threads_and_processes_give_what_one_core_gives(tmp_path, monkeypatch, setting, pool):
    deep = {f"elm/deep{i}.png": encoded(noise(i, (8, 8)).astype(np.uint16) * 9) for i in range(3)}
    path = as_zip(tmp_path / "a.zip", FILES | deep | {"ash/cut.png": encoded(noise(9))[:90]})
    alone, used, parallel = read(path), [], joblib.Parallel
    monkeypatch.setattr(joblib, "Parallel", lambda n, **how: used.append((n, how["prefer"])) or parallel(n, **how))
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    for name, value in {setting: 7, "BATCH": 2, "SMALL_BATCH": 2}.items():
        monkeypatch.setattr(decoding, name, value)
    assert (read(path).dataset.fingerprint, alone.skipped[0].path) == (alone.dataset.fingerprint, "ash/cut.png")
    assert used[0] == (2, pool)


def test_a_jpeg_whose_second_half_is_zeros_is_named_and_a_padded_one_is_read(tmp_path):
    jpeg = encoded(noise(77, (64, 64, 3)), "JPEG")
    more = {"ash/padded.jpg": jpeg + bytes(2000), "elm/half.jpg": jpeg[: len(jpeg) // 2].ljust(len(jpeg), b"\0")}
    result = read(as_tar(tmp_path / "a.tar", FILES | more, "w"))
    assert counts(result) == {"ash": 6, "elm": 5} and warned(result, "elm/half.jpg")
