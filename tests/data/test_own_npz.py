import io

import numpy as np
import pytest

from ccl.data import own
from ccl.errors import UserError
from tests.data.own_samples import as_npz, as_zip, noise, warned

X = noise(0, (6, 8, 10, 3))
GREY = X[..., :1]
Y = np.array([0, 0, 1, 1, 2, 2])
NAMES = np.array(["zebra", "ant", "cat"])


@pytest.fixture
def read(tmp_path):
    def read(x=X, y=Y, **more):
        arrays = {"x_train": x, "y_train": y, "x_test": x, "y_test": y} | more
        return own.read(as_npz(tmp_path / "a.npz", **arrays))

    return read


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (X, X),
        (np.asfortranarray(X), X),
        (X.transpose(0, 3, 1, 2), X),
        (X / 255, X),
        ((X / 255).astype(np.float16), X),
        (X.astype(np.float32), X),
        (X / 127.5 - 1, X),
        (X / 100, X),
        (X.astype(">i8"), X),
        (X.astype(np.uint16) * 257, X),
        (np.concatenate([X, np.full_like(GREY, 255)], axis=3), X),
        (GREY[..., 0], GREY),
        (GREY.transpose(0, 3, 1, 2), GREY),
        (GREY.repeat(3, axis=3), GREY),
        (GREY > 99, (GREY > 99) * 255),
        (GREY[:, :, :8].reshape(6, 64), GREY[:, :, :8]),
    ],
)
def test_image_layouts(read, x, expected):
    images = read(x).dataset.train.images
    assert images.dtype == np.uint8 and np.array_equal(images, expected)


def test_each_split_has_its_own_range(read):
    result = read(X / 255, x_test=X)
    assert np.array_equal(result.dataset.test.images, result.dataset.train.images)
    assert warned(result, "x_train as 0 to 1, x_test as 0 to 255")


@pytest.mark.parametrize(
    ("y", "classes", "expected"),
    [
        (Y[:, None], None, "0 1 2"),
        (Y.astype(float), None, "0 1 2"),
        (np.eye(3)[Y], NAMES, "zebra ant cat"),
        (Y + 1, None, "1 2 3"),
        (Y + 1, NAMES, "zebra ant cat"),
        (Y * 5 + 2, None, "2 7 12"),
        (Y * 5, NAMES.astype("S"), "zebra ant cat"),
        (Y * 2, list("abcde"), "a c e"),
        (Y + 1, list("abcde"), "b c d"),
        (NAMES[Y], NAMES, "zebra ant cat"),
        (NAMES[Y].astype("S"), None, "zebra ant cat"),
    ],
)
def test_labels_keep_their_images(read, y, classes, expected):
    data = read(y=y, **({} if classes is None else {"classes": classes})).dataset
    found = {i.tobytes(): data.classes[y] for i, y in zip(data.train.images, data.train.labels, strict=True)}
    assert [found[image.tobytes()] for image in X[::2]] == expected.split()
    assert len(data.classes) == 3


def test_labels_from_one_beside_as_many_names_are_said_back(read):
    assert warned(read(y=Y + 1, classes=["0", "1", "2"]), "label 1 is named '0'")
    assert not warned(read(classes=NAMES), "is named")


def test_other_key_spellings_and_a_validation_split(tmp_path):
    arrays = {"train_images": X, "train_labels": Y, "X_val": X[:2], "Y_val": Y[:2], "testX": X, "testY": Y}
    result = own.read(as_npz(tmp_path / "a.npz", notes=np.array([{}]), **arrays))
    assert np.array_equal(result.dataset.validation.images, X[:2])
    assert result.as_json()["counts"] == {"0": 6, "1": 4, "2": 4}
    assert [skipped.path for skipped in result.skipped] == ["notes"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X * np.nan}, "NaN"),
        ({"x": X.reshape(6, -1)}, "Reshape"),
        ({"x": X[:, :3]}, "Reshape"),
        ({"x": X.astype(str)}, "as numbers"),
        ({"x": np.array(5)}, "single value"),
        ({"y": Y[:5]}, "first axis"),
        ({"y": Y / 4}, "fractions"),
        ({"y": Y - 1}, "unlabelled"),
        ({"y": np.ones((6, 3))}, "one-hot"),
        ({"y": Y * 0}, "two classes"),
        ({"y_test": NAMES[Y]}, "different ways"),
        ({"classes": NAMES[:2]}, "2 names"),
        ({"classes": ["a", "b", "a"]}, "repeats a"),
        ({"y": NAMES[Y], "classes": ["ant", "cat"]}, "zebra are not in classes"),
        ({"classes": NAMES.astype(object)}, "pickled"),
        ({"x_val": X}, "no y_val"),
        ({"images": X}, "mean the same"),
    ],
)
def test_what_is_ambiguous_is_explained(read, arrays, message):
    with pytest.raises(UserError, match=message):
        read(**arrays)


def test_unnamed_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", X, Y)
    with pytest.raises(UserError, match="no x_train; it holds arr_0, arr_1"):
        own.read(tmp_path / "a.npz")


@pytest.mark.parametrize(("shape", "message"), [((6, 10**6, 10**6), "bytes of arrays"), ((6, 9, 9), "damaged")])
def test_a_header_is_not_believed(tmp_path, shape, message):
    header, labels = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    np.save(labels, Y)
    path = as_zip(tmp_path / "a.npz", {"x_train.npy": header.getvalue(), "y_train.npy": labels.getvalue()})
    with pytest.raises(UserError, match=message):
        own.read(path)
