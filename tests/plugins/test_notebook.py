import numpy as np
import pytest
import torch
from torch.utils.data import Subset
from torchvision import transforms
from torchvision.datasets import FakeData

import ccl
from ccl.data import catalog
from ccl.inspection.snapshot import final_snapshot


def fake(offset=0, transform=None):
    return FakeData(40, (3, 8, 8), num_classes=4, transform=transform, random_offset=offset)


def test_pictures_tensors_and_arrays_give_one_dataset():
    arrays = [np.array([item[column] for item in fake(offset)]) for offset in (0, 40) for column in (0, 1)]
    names = [
        ccl.dataset(*arrays),
        ccl.dataset(fake(), fake(40)),
        ccl.dataset(Subset(fake(0, transforms.ToTensor()), range(40)), fake(40, transforms.ToTensor())),
    ]
    assert len({catalog.load(name).fingerprint for name in names}) == 1
    assert sorted(map(bytes, catalog.load(names[0]).test.images)) == sorted(map(bytes, arrays[2]))


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.5)]), "Leave Normalize out"),
        (transforms.RandomRotation(90), "transform is random"),
    ],
)
def test_a_transform_that_would_be_baked_in_is_refused(transform, message):
    with pytest.raises(ccl.UserError, match=message):
        ccl.dataset(fake(0, transform), fake(40))


@pytest.mark.parametrize("scenario", ["class", "task"])
def test_every_network_takes_images_and_answers_as_it_was_scored(tiny, scenario):
    run = ccl.train(tiny("ccl", scenario=scenario))
    frame, test = run.frame(), final_snapshot(run).test_sets()[1]
    assert (list(frame.columns), len(frame)) == (["network", "after_task", "task", "accuracy"], 3 * 6)
    for name, accuracy in frame.query("after_task == 3 and task == 2")[["network", "accuracy"]].to_numpy():
        answers = run.network(name)(torch.from_numpy(test.images), 1).argmax(1).numpy()
        assert 100 * np.mean(answers == test.labels) == pytest.approx(accuracy, abs=0.2)
    with pytest.raises(ccl.UserError, match="takes uint8 images"):
        run.network()(test.images / 255, 1)


def test_a_run_displays_its_heatmap_with_names_as_text(tiny, awkward_data):
    run = ccl.train(tiny(dataset=str(awkward_data), tasks=2))
    shown = run._repr_html_()
    assert f">{run.accuracy[1][0]:.0f}</td>" in shown and "&lt;b&gt;bold" in shown


def test_the_callback_gets_every_event(tiny):
    events = []
    run = ccl.train(tiny(), callback=events.append)
    assert [event for event in events if event["event"] == "task"] == list(run.history().results.values())
