"""The migration's rules, on runs that are rewritten as earlier releases stored them. Real samples have a test too."""

import json

import numpy as np
import pytest
import torch

import ccl
from ccl import migration
from ccl.data import catalog
from ccl.store.restore import final_state


def aged(run, version, **changes):
    stored = json.loads((run.path / "run.json").read_text())
    config = {key: value for key, value in stored["config"].items() if key not in ("fit", "group")}
    config |= {"reader": 2} if version == 2 else {}
    stored = {key: value for key, value in stored.items() if key not in ("data", "leaks")}
    stored |= {"format": version, "config": config, "key": "0", "protocol": "0", **changes}
    path = run.path.rename(run.path.with_name(f"{run.id[:-10]}{'0' * 10}"))
    (path / "run.json").write_text(json.dumps(stored))
    return ccl.open_run(path.name)


def test_an_old_run_is_reused_and_gives_its_reference_to_a_new_one(tiny):
    old = aged(ccl.train(tiny("joint")), 2)
    assert ccl.train(tiny("joint")) == old
    assert ccl.train(tiny("sgd")).reference.run == old.id


def test_an_old_run_on_own_images_keeps_the_defaults_that_it_had(awkward_data, small):
    old = aged(ccl.train(ccl.RunConfig(dataset=str(awkward_data), method="sgd", **small)), 2)
    assert (old.config.fit, old.config.group) == ("stretch", "none")
    assert "--set fit=stretch --set group=none" in old.config.command()


@pytest.mark.parametrize(("batch_size", "is_reused"), [(16, True), (12, False)])
def test_a_run_that_dropped_its_short_batches_opens_but_is_not_reused(tiny, batch_size, is_reused):
    run, images = ccl.train(config := tiny(batch_size=batch_size)), torch.zeros(1, 28, 28, 1, dtype=torch.uint8)
    answer, steps = run.network()(images), 2 * (32 // batch_size)
    old = aged(run, 1, task_ends=[steps, 2 * steps, 3 * steps] if not is_reused else run.manifest.task_ends)
    assert (old.manifest.revision != migration.RETIRED) is is_reused
    assert torch.equal(old.network()(images), answer) and (ccl.train(config) == old) is is_reused


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((12, 20, 3), {"method": "er"}),
        ((16, 16, 1), {"method": "sgd", "scenario": "domain"}),
        ((32, 32, 3), {"method": "sgd", "backbone": "cnn"}),
    ],
)
def test_an_old_run_whose_images_are_gone_still_answers(tmp_path, small, shape, settings):
    pixels, labels = np.random.default_rng(0).integers(256, size=(2, 40, *shape), dtype=np.uint8), np.arange(40) % 4
    np.savez(path := tmp_path / "a.npz", x_train=pixels[0], y_train=labels, x_test=pixels[1], y_test=labels)
    run = ccl.train(ccl.RunConfig(dataset=str(path), **small | settings))
    before = run.network()
    path.unlink()
    after = aged(run, 2).network()
    assert after.outputs == before.outputs and torch.equal(after(pixels[1]), before(pixels[1]))


@pytest.mark.parametrize("method", ["pnn", "pathnet", "ewc"])
def test_the_shape_is_found_in_whatever_order_a_file_lists_the_weights(tiny, method):
    run = ccl.train(tiny(method, scenario="task"))
    weights = dict(sorted(final_state(run)["method"].items()))
    assert migration._image_shape(run.manifest.model_dump(), weights) == (28, 28, 1)


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
def test_an_old_run_whose_shape_cannot_be_told_asks_for_its_images(tmp_path, small, backbone):
    pixels = np.random.default_rng(0).integers(256, size=(90, 12, 20, 3), dtype=np.uint8)
    np.savez(path := tmp_path / "a.npz", x_train=pixels, y_train=np.arange(90) % 4)
    run = ccl.train(ccl.RunConfig(dataset=str(path), **small | {"method": "sgd", "backbone": backbone}))
    path.unlink()
    with pytest.raises(ccl.UserError, match="say where"):
        aged(run, 2).network()


def test_the_shapes_of_the_bundled_datasets_are_right():
    for name in filter(catalog.is_ready, catalog.SOURCES):
        assert migration._NAMED_SHAPES[name] == catalog.load(name).train.images.shape[1:]
