import io
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageDraw

from ccl.data import catalog, groups, subsets
from ccl.data.own import columns, report
from ccl.data.own.reading import Notes
from ccl.errors import UserError
from ccl.randomness import stream
from tests.data.own_samples import as_folder, as_npz, as_zip, encoded, noise, read, warned


def photo(seed, side=96):
    return Image.fromarray(noise(seed, (6, 6, 3))).resize((side, side), Image.Resampling.BICUBIC)


COPIES = {
    "saved-again": lambda image: Image.open(io.BytesIO(encoded(image, "JPEG", quality=40))),
    "smaller": lambda image: image.resize((50, 50)),
    "squeezed": lambda image: image.resize((96, 50)),
    "darker": lambda image: image.point(lambda value: 0.7 * value),
    "cropped": lambda image: image.crop((2, 2, 95, 95)),
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "grey": lambda image: image.convert("L"),
}


def test_near_copies_are_found_and_shown(tmp_path):
    files = {f"{'test' if i >= 30 else 'train'}/{i % 2}/{i}.png": encoded(photo(i)) for i in range(40)}
    twins = {f"test/{i % 2}/{name}.png": i for i, name in enumerate(COPIES)}
    files |= {path: encoded(change(photo(i))) for (path, i), change in zip(twins.items(), COPIES.values(), strict=True)}
    result = read(as_zip(tmp_path / "a.zip", files))
    found = {pair["test"]: pair["train"] for pair in result.as_json()["near_copies"]}
    assert found == {path: f"train/{i % 2}/{i}.png" for path, i in twins.items()}
    assert warned(result, "7 of 17 test images") and len(report.copy_pairs(result)) == 6
    assert result.dataset.leaks == (
        "Near-copies of one image are in train and test, which inflates accuracy: 7 of 17 test images, in 0, 1.",
    )


@pytest.mark.parametrize("count", [20, 3000])
def test_images_that_are_only_of_one_kind_are_no_copies(count):
    images = noise(0, (count + count // 4, 16, 16, 1)) // 6
    labels = np.arange(len(images)) % 2
    images[labels == 0, :5] += 200
    images[labels == 1, :, :5] += 200
    images[-2:] = images[:2] + noise(1, (2, 16, 16, 1)) // 64
    near = groups.find_copies(images, labels).near
    assert {tuple(sorted(pair)) for pair in near.T.tolist()} == {(0, len(images) - 2), (1, len(images) - 1)}


def sides(result, group_of):
    """The groups in the training, validation and test images of a run that tunes."""
    data = result.dataset
    numbered = replace(data.train, images=np.arange(len(data.train)))
    tuning = subsets.for_validation(replace(data, train=numbered))
    names = [[result.origins["train"][row] for row in split.images] for split in (tuning.train, tuning.test)]
    return [set(map(group_of, origins)) for origins in (*names, result.origins["test"])]


def are_apart(found):
    return all(found) and len(set().union(*found)) == sum(map(len, found))


def number_in(path):
    return int(re.search(r"(\d+)_", path)[1])


TURNS = {turn.name: lambda image, turn=turn: image.transpose(turn) for turn in list(Image.Transpose)[1:]}
CHANGES = {"identical": lambda image: image, **COPIES, **TURNS}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_copies_stay_on_one_side(tmp_path, change):
    files = {f"{i % 2}/{i}_a.png": encoded(photo(i)) for i in range(40)}
    files |= {f"{i % 2}/{i}_b.png": encoded(change(photo(i))) for i in range(40)}
    result = read(path := as_zip(tmp_path / "a.zip", files))
    assert are_apart(sides(result, number_in)) and "copies kept on one side" in result.sentence
    assert (np.bincount(result.dataset.test.labels).tolist(), result.dataset.leaks) == ([8, 8], ())
    assert "inflates accuracy" in read(path, group="none").dataset.leaks[0]


def test_long_bursts_in_arrays_stay_on_one_side_across_classes(tmp_path):
    shots = np.stack([np.asarray(photo(i // 20, 16)) // 2 + noise(i, (16, 16, 3)) // 32 for i in range(400)])
    labels = (np.arange(400) // 20 + (np.arange(400) % 20 == 0)) % 2
    result = read(as_npz(tmp_path / "a.npz", x_train=shots, y_train=labels))
    assert are_apart(sides(result, lambda name: int(name[8:-1]) // 20)) and len(result.dataset.test) == 80


def with_table(root, header, row_of, folder=lambda i: "images", count=120):
    files = {f"{folder(i)}/{i}_.png": encoded(noise(i)) for i in range(count)}
    rows = [f"file,{header}", *(f"{i}_.png,{row_of(i)}" for i in range(count))]
    return as_folder(root, files | {"metadata.csv": "\n".join(rows).encode()})


@pytest.mark.parametrize("column", ["lesion_id", "PatientID", "video", "Subject No"])
@pytest.mark.parametrize("label", [lambda i: i // 4 % 2, lambda i: i % 2], ids=["one-class", "both-classes"])
def test_a_table_groups_without_being_asked(tmp_path, column, label):
    result = read(with_table(tmp_path, f"label,{column}", lambda i: f"{label(i)},{i // 4}"))
    assert are_apart(sides(result, lambda path: number_in(path) // 4)) and f"grouped by '{column}'" in result.sentence
    assert np.bincount(result.dataset.test.labels).tolist() == [12, 12]


def test_a_group_column_is_known_in_its_usual_spellings():
    naming = ["subject", "id_patient", "anon_patient_id", "source_video", "Lesion identifier", "StudyInstanceUID"]
    describing = ["has_lesion", "lesion_type", "patient_age", "num_videos", "group", "age_group_id", "path", "id"]
    assert set(columns.group_columns([*naming, *describing], "auto", Notes())) == set(naming)


def test_upright_clothes_are_not_taken_for_turned_copies(monkeypatch):
    train = catalog.load("fashion").train
    images, labels = np.asarray(train.images[::5]), train.labels[::5]
    found = groups.find_copies(images, labels).near
    monkeypatch.setattr(groups, "TURNED_NEAR", 0)
    assert np.array_equal(found, groups.find_copies(images, labels).near)


def test_a_turned_picture_in_another_class_is_no_copy():
    sixes = np.stack([np.asarray(photo(i, 16)) for i in range(40)])
    assert not groups.find_copies(np.concatenate([sixes, sixes[:, ::-1, ::-1]]), np.arange(80) // 40).near.size


def test_a_table_groups_though_the_folders_give_the_classes(tmp_path):
    root = with_table(tmp_path, "patient,age,sex", lambda i: f"{i // 4},{i},f", folder=lambda i: "ab"[i // 60])
    assert are_apart(sides(read(root), lambda path: number_in(path) // 4))


def test_parquet_rows_are_grouped(tmp_path):
    rows = [{"image": encoded(noise(i)), "label": i // 60, "video_id": i // 4} for i in range(120)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert are_apart(sides(read(tmp_path / "a.parquet"), lambda name: int(name[10:-1]) // 4))


def test_several_columns_are_joined_and_gaps_join_nothing(tmp_path):
    def row(i):
        return f"{i // 60},{i // 3 if i % 6 else 'NA'},{i // 6 if i % 6 in (0, 2, 3) else ''},{i % 2}"

    result = read(with_table(tmp_path, "label,lesion,patient,video", row))
    assert are_apart(sides(result, lambda path: number_in(path) // 6)) and len(result.dataset.test) == 24
    assert result.choices.grouped_by == ["patient", "lesion"]  # the videos are numbered anew for each patient


def test_any_column_can_be_chosen(tmp_path):
    root = with_table(tmp_path, "label,farm", lambda i: f"{i % 2},{i // 6}")
    assert are_apart(sides(read(root, group="Farm"), lambda path: number_in(path) // 6))
    with pytest.raises(UserError, match="Set group to one of: label, farm"):
        read(root, group="field")


@pytest.mark.parametrize("how", [{"group": "none"}, {}])
def test_without_groups_each_image_is_drawn_by_itself(tmp_path, how):
    result = read(with_table(tmp_path, "label,patient", lambda i: f"{i // 60},{i // 4 if how else i}"), **how)
    drawn = np.sort(stream(0, "own split", 60).permutation(60)[:12])
    assert list(map(number_in, result.origins["test"])) == [*drawn, *(60 + drawn)]
    assert result.dataset.train.groups is None and bool(result.dataset.leaks) == bool(how)


def test_patients_are_no_groups_where_they_are_the_classes(tmp_path):
    data = read(with_table(tmp_path, "patient", lambda i: i // 40)).dataset
    assert (np.bincount(data.test.labels).tolist(), data.leaks) == ([8, 8, 8], ())


def test_a_class_of_one_patient_is_left_out_and_one_of_two_cannot_be_tuned(tmp_path):
    root = with_table(tmp_path, "label,patient", lambda i: f"{'abc'[i // 40]},{i // (4, 20, 40)[i // 40]}-{i // 40}")
    result = read(root)
    assert result.dataset.classes == ("a", "b") and warned(result, "more than one patient, unless you set group=none")
    with pytest.raises(UserError, match="class 'b' are copies or of one group"):
        subsets.for_validation(result.dataset)


def test_a_patient_on_both_sides_of_the_users_split_is_a_leak(tmp_path):
    root = with_table(tmp_path, "label,patient,split", lambda i: f"{i % 2},{i // 4},{'test' if i > 101 else 'train'}")
    assert read(root).dataset.leaks == (
        "The same patient is in train and test, which inflates accuracy: 2 of 18 test images, in 0, 1.",
    )


def grain(i):
    image = Image.new("L", ((70 + i) * (1 + 2 * (i % 2)) + i % 7, 70 + i))
    ImageDraw.Draw(image).ellipse((0, 0, image.width - 1, image.height - 1), fill=150 + i)
    return image


@pytest.mark.parametrize("picture", [grain, lambda i: Image.new("RGB", (8, 8), ("red", "blue")[i % 2])])
def test_classes_of_look_alikes_still_get_a_fifth_for_testing(tmp_path, picture):
    data = read(as_zip(tmp_path / "a.zip", {f"{i % 2}/{i}.png": encoded(picture(i)) for i in range(80)})).dataset
    assert np.bincount(data.test.labels).tolist() == [8, 8] and bool(data.leaks) == (picture is not grain)
    assert np.bincount(subsets.for_validation(data).test.labels).tolist() == [3, 3]


@pytest.mark.parametrize("seed", range(40))
def test_whole_groups_are_held_out_and_every_class_keeps_training_images(seed):
    rng = np.random.default_rng(seed)
    labels, group = rng.integers(0, 4, 200), rng.integers(0, rng.integers(3, 200), 200)
    held = groups.hold_out([rng.permutation(np.flatnonzero(labels == label)) for label in range(4)], 0.2, group)
    assert not set(group[held]) & set(group[~held]) and set(labels[held]) == set(labels[~held]) == {0, 1, 2, 3}
    assert abs(held.sum() - 40) <= 2 * np.bincount(group).max()
