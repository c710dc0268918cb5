import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccl import RunConfig, UserError
from ccl.data import own
from tests.data.own_samples import as_folder, as_zip, counts, encoded, filled, noise, offers, read, sizes, warned

TREES = ("ash", "elm")


def zipped(tmp_path, *folders, count=5):
    return as_zip(tmp_path / "a.zip", filled(*folders, count=count))


def named(tmp_path, names):
    return as_zip(tmp_path / "a.zip", {name: encoded(noise(seed)) for seed, name in enumerate(names)})


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train_dir", "val_dir"),
        ("TrainingImages", "TestImages"),
        ("1 Train Data", "2 Test Data"),
        ("train_trees_v2", "test_trees_v2"),
        ("train_augmented", "validation"),
        ("trainval", "test"),
        ("Trainingsdaten", "Testdaten"),
        ("learning", "evaluation"),
        ("训练集", "测试集"),
    ],
)
def test_splits_under_other_names(tmp_path, train, test):
    files = filled(*(f"{train}/{t}" for t in TREES), count=6) | filled(*(f"{test}/{t}" for t in TREES), count=2)
    result = read(as_zip(tmp_path / "a.zip", files))
    assert (result.dataset.classes, result.dataset.domains, sizes(result)) == (TREES, (), (12, 0, 4))


@pytest.mark.parametrize(("train", "test", "count"), [("tr", "te", 6), ("train", "unseen", 2), ("known", "val", 2)])
def test_the_user_can_call_any_two_folders_the_splits(tmp_path, train, test, count):
    files = filled(*(f"{train}/{t}" for t in TREES), count=count) | filled(*(f"{test}/{t}" for t in TREES), count=3)
    path = as_zip(tmp_path / "a.zip", files)
    assert "split/class" in offers("layout", *read(path).warnings)
    result = read(path, layout="split/class")
    assert sizes(result) == (2 * count, 0, 6) and warned(result, f"{train} is read as the training split")


def test_the_reading_is_said_back(tmp_path):
    path = zipped(tmp_path, *(f"{tree}/{split}" for tree in TREES for split in ("train", "test")))
    assert read(path).as_json()["reading"] == "2 classes from folder level 1; your own test split; no domains."
    assert read(path, layout="domain/class").sentence == (
        "2 classes from folder level 2; a fifth of each class held out as the test split; "
        "2 domains (ash, elm) from folder level 1."
    )


@pytest.mark.parametrize(
    "pattern", ["{tree}/split_{n}", "{tree}/Batch {n}", "part{n}/{tree}", "{tree}/patient_0{n}", "{tree}/2023-01-0{n}"]
)
def test_portions_are_neither_classes_nor_domains(tmp_path, pattern):
    result = read(zipped(tmp_path, *(pattern.format(tree=tree, n=n) for tree in TREES for n in (1, 2))))
    assert (counts(result), result.dataset.domains) == ({"ash": 10, "elm": 10}, ())
    assert offers("layout", *result.warnings)


def test_two_levels_that_could_be_read_otherwise_offer_the_other_readings(tmp_path):
    path = zipped(tmp_path, "all/Latin/sign1", "all/Latin/sign2", "all/Thai/sign1", "all/Thai/sign2", "all/Thai/sign3")
    joined, outer = (read(path, layout=layout) for layout in offers("layout", *read(path).warnings)[:2])
    assert joined.dataset.classes == ("Latin/sign1", "Latin/sign2", "Thai/sign1", "Thai/sign2", "Thai/sign3")
    assert counts(outer) == {"Latin": 10, "Thai": 15}
    assert read(path, layout="Class\\class/").dataset.fingerprint == joined.dataset.fingerprint


@given(st.permutations(["split", "domain", "class", "*"]), st.integers(0, 2))
def test_any_order_of_levels_can_be_named_and_a_guess_can_be_repeated(words, wrappers):
    names = {"split": ("train", "test"), "domain": ("day", "night"), "class": TREES, "*": ("raw",)}
    folders = ["top/" * wrappers]
    for word in words:
        folders = [f"{folder}{name}/" for folder in folders for name in names[word]]
    with tempfile.TemporaryDirectory() as root:
        path = zipped(Path(root), *(folder[:-1] for folder in folders), count=2)
        told, guessed = read(path, layout="/".join(words)), read(path)
        assert read(path, layout=guessed.choices.layout).dataset.fingerprint == guessed.dataset.fingerprint
    for split in ("train", "test"):
        part = getattr(told.dataset, split)
        for origin, label, domain in zip(told.origins[split], part.labels, part.domains, strict=True):
            assert {split, TREES[label], told.dataset.domains[domain]} < set(origin.split("/"))


@pytest.mark.parametrize("name", ["train/{}.{}.jpg", "{}_{}.png", "pictures/{} ({}).png", "{}{}.png"])
def test_a_word_before_a_number_is_the_class_if_no_folder_is(tmp_path, name):
    result = read(named(tmp_path, [name.format(tree, i) for tree in ("ash", "red_oak") for i in range(5)]))
    assert counts(result) == {"ash": 5, "red_oak": 5} and "from the file names" in result.sentence


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("x/{i}_{c}.png", TREES),
        ("{c}_{i}.png", ("0", "1")),
        ("{c}__{i}.png", ("obj1", "obj2")),
        ("img-{i}-{c}.png", TREES),
        ("{c}_{i}.png", ("DSC", "IMG")),
    ],
)
def test_other_names_are_refused_with_the_layout_that_reads_them(tmp_path, name, classes):
    path = named(tmp_path, [name.format(c=c, i=5 * n + i) for n, c in enumerate(classes) for i in range(5)])
    with pytest.raises(own.Unclear) as refusal:
        read(path)
    assert counts(read(path, layout=offers("layout", str(refusal.value))[0])) == dict.fromkeys(classes, 5)


def test_names_that_cut_across_the_folders_are_offered(tmp_path):
    path = named(tmp_path, [f"{day}/{tree}_{i}.png" for day in ("mon", "tue") for tree in TREES for i in range(3)])
    (layout,) = offers("layout", *read(path).warnings)
    assert counts(read(path, layout=layout)) == {"ash": 6, "elm": 6}


def test_a_competitions_unlabelled_test_pictures_are_left_out(tmp_path):
    result = read(
        named(tmp_path, [f"{start}{i}.jpg" for start in ("train/ash.", "train/elm.", "test1/") for i in range(5)])
    )
    assert sizes(result) == (8, 0, 2) and warned(result, "test1/0.jpg")


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("klass", "unknown part 'klass'"),
        ("split/class", "none of ash, elm means train"),
        ("class/class/class", "names 3 folder levels"),
        ("*/*", "names no class"),
        ("split/split", "twice"),
    ],
)
def test_a_layout_that_does_not_fit_is_explained(tmp_path, layout, message):
    with pytest.raises(own.Unclear, match=message) as refusal:
        read(zipped(tmp_path, "ash/a", "elm/b"), layout=layout)
    assert refusal.value.choices.levels == [["ash", "elm"], ["a", "b"]]


def test_an_empty_class_is_named(tmp_path):
    (as_folder(tmp_path / "data", filled(*TREES)) / "yew").mkdir()
    for path in (tmp_path / "data", as_zip(tmp_path / "a.zip", filled(*TREES) | {"yew/": b""})):
        assert read(path).dataset.classes == TREES and warned(read(path), "left out: yew")


def test_a_class_that_validation_lacks_is_named(tmp_path):
    result = read(zipped(tmp_path, "train/ash", "train/elm", "valid/ash", "test/ash", "test/elm"))
    assert warned(result, "validation split has no elm")


def test_own_images_are_mirrored_only_if_asked(tmp_path):
    path = zipped(tmp_path, "left", "right")
    assert [RunConfig(dataset=path, preset=preset).flip for preset in ("lecture", "paper")] == [False, False]
    assert RunConfig(dataset=path, flip=True).flip


def test_folders_numbered_from_one_are_ordered_by_name(tmp_path):
    path = zipped(tmp_path, *"1234")
    for order in ("4,3,2,1", [4, 3, 2, 1], "#3,#2,#1,#0"):
        assert RunConfig(dataset=path, class_order=order).class_order == (3, 2, 1, 0)
    with pytest.raises(UserError, match="each of the 4 classes"):
        RunConfig(dataset=path, class_order="4,3,2")


def test_a_refusal_points_to_the_other_levels(tmp_path):
    path = as_zip(tmp_path / "a.zip", filled(*(f"{a}/{b}" for a in "xy" for b in ("train/ok", "test/ok", "test/bent"))))
    with pytest.raises(UserError, match="such as class/split/"):
        read(path)
    assert read(path, layout="class/split/*").dataset.classes == ("x", "y")


@pytest.mark.parametrize("pattern", ["{split}_{tree}", "all/{tree}-{split}", "{split} {tree}/images"])
def test_a_folder_may_name_a_split_and_a_class(tmp_path, pattern):
    cells = [("train", "ash"), ("test", "ash"), ("Train", "red_oak 2"), ("test", "red_oak 2"), ("train", "yew")]
    path = zipped(tmp_path, *(pattern.format(split=split, tree=tree) for split, tree in cells))
    result = read(path)
    assert (counts(result), sizes(result)) == ({"ash": 10, "red_oak 2": 10, "yew": 5}, (14, 0, 11))
    assert read(path, layout=result.choices.layout).dataset.fingerprint == result.dataset.fingerprint
