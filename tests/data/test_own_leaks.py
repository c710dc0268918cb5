import io

import numpy as np
import pytest
from PIL import Image

from ccl.data.dataset import Dataset, Split
from ccl.data.own import contact_sheet, leaks
from tests.data.own_samples import as_zip, encoded, noise, read, warned


def photo(seed, side=96):
    return Image.fromarray(noise(seed, (6, 6, 3))).resize((side, side), Image.Resampling.BICUBIC)


COPIES = {
    "saved-again": lambda image: Image.open(io.BytesIO(encoded(image, "JPEG", quality=40))),
    "smaller": lambda image: image.resize((50, 50)),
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
    assert warned(result, "6 of 16 test images") and len(contact_sheet.pairs(result)) == 6


@pytest.mark.parametrize("count", [20, 3000])
def test_images_that_are_only_of_one_kind_are_no_copies(count):
    images = noise(0, (count + count // 4, 16, 16, 1)) // 6
    labels = np.arange(len(images)) % 2
    images[labels == 0, :5] += 200
    images[labels == 1, :, :5] += 200
    images[-2:] = images[:2] + noise(1, (2, 16, 16, 1)) // 64
    data = Dataset(("a", "b"), Split(images[:count], labels[:count]), Split(images[count:], labels[count:]))
    assert {(pair.row, pair.trained) for pair in leaks.find(data)} == {(count // 4 - 2, 0), (count // 4 - 1, 1)}
