"""Stored runs keep their reading. The fingerprints are those that each reader gave when it was released."""

import numpy as np
import pytest

from ccl import RunConfig
from ccl.settings.assembly import dataset_of
from tests.data.own_samples import as_npz, as_zip, encoded, filled, noise

DEEP = {f"{i % 2}/{i}.tif": encoded((noise(i, (8, 8)) * (3.0 + i)).astype(np.float32), "TIFF") for i in range(6)}
CASES = {
    "portions": (filled("ash/part1", "ash/part2", "elm/part1", "elm/part2"), "ea5f573e549146f7"),
    "splits": (filled("train_dir/ash", "train_dir/elm", "val_dir/ash", "val_dir/elm"), "11baa5c8d3981864"),
    "annotations": (
        filled("train/a/images", "train/b/images", "val/images") | {"val/val_annotations.txt": b"0.png\ta\n1.png\tb\n"},
        "106553a5ff5d6bf7",
    ),
    "floats": (DEEP, "00dfa04e827062d5"),
    "four bands": ({"x": noise(0, (6, 8, 8, 4)), "y": [0, 1] * 3}, "1f67a55f489ed778"),
    "narrow": ({"x": noise(0, (6, 8, 8)) + np.uint16(5000), "y": [0, 1] * 3}, "d854be759d66eeb1"),
}
SECOND_READER = {
    "portions": "1b61fa1a9770fb68",
    "splits": "17a5802d1d02fc11",
    "annotations": "4f90b4ac8c4770ed",
    "floats": "0e57676bf6c0b5ee",
    "four bands": "081978be4b7ce442",
    "narrow": "24424dee8863c762",
}


def write(folder, content):
    return as_npz(folder / "a.npz", **content) if "x" in content else as_zip(folder / "a.zip", content)


@pytest.mark.parametrize("case", CASES)
def test_a_stored_configuration_without_a_reader_gets_the_first(tmp_path, case):
    content, fingerprint = CASES[case]
    today = RunConfig(dataset=write(tmp_path, content))
    stored = RunConfig.stored(today.model_dump(exclude={"reader"}))
    assert dataset_of(stored).fingerprint == fingerprint
    assert dataset_of(RunConfig.stored(today.model_dump() | {"reader": 2})).fingerprint == SECOND_READER[case]
    assert "--set reader=1" in stored.command() and RunConfig(**stored.flat()).reader == 1
