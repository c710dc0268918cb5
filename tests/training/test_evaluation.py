import io

import numpy as np
import pytest
import torch

import ccl
from ccl.export import archive
from ccl.inspection.snapshot import final_snapshot
from ccl.settings.experiment import Experiment
from ccl.training import devices
from ccl.training.loop import Trainer


def test_scores_match_a_computation_from_the_saved_networks(tiny):
    run = ccl.train(tiny("ccl", backbone="cnn", class_order="shuffled"))
    final, facts = final_snapshot(run), run.as_json()
    tests = [final.scenario.test_set(task) for task in range(3)]
    for name in ("working", "shape", "semantic"):
        views = [ccl.sobel(test.images)[..., None] if name == "shape" else test.images for test in tests]
        with torch.no_grad():
            logits = [getattr(final.method, name)(torch.tensor(view).permute(0, 3, 1, 2) / 255) for view in views]
        plain = [100 * np.mean(z.argmax(1).numpy() == test.labels) for z, test in zip(logits, tests, strict=True)]
        masked = [
            100 * np.mean(np.array(classes)[z[:, classes].argmax(1)] == test.labels)
            for z, test, classes in zip(logits, tests, facts["tasks"], strict=True)
        ]
        assert facts["networks"][name]["accuracy"][-1] == pytest.approx(plain, abs=0.15)
        assert facts["networks"][name]["task_il_accuracy"] == pytest.approx(np.mean(masked), abs=0.15)
    softmax = torch.cat(logits).softmax(1).mean(0)
    assert facts["task_probabilities"] == pytest.approx([softmax[c].sum().item() for c in facts["tasks"]], abs=1e-4)
    assert facts["accuracy"] == facts["networks"]["semantic"]["accuracy"]


def test_gcil_scores_each_phase_on_all_classes_so_far(tiny):
    run = ccl.train(tiny(scenario="gcil-longtail", tasks=4))
    final, test = final_snapshot(run), Experiment(run.config).dataset.test
    right = final.probabilities(test.images, 0, "working").argmax(1) == test.labels
    seen = [np.isin(test.labels, np.concatenate(run.manifest.tasks[: phase + 1])) for phase in range(4)]
    assert run.accuracy[-1] == pytest.approx([100 * right[rows].mean() for rows in seen])
    assert run.metrics["pooled_accuracy"] == pytest.approx(run.accuracy[-1][-1])
    assert run.metrics["task_il_accuracy"] is None


def test_watching_does_not_change_the_weights(tiny):
    config = tiny("ccl", backbone="cnn")
    scenario = Experiment(config).scenario
    watched, unwatched = (Experiment(config).method(torch.device("cpu")) for _ in range(2))
    kinds = [event["event"] for event in Trainer(watched, scenario).run() if event]
    list(Trainer(unwatched, scenario, watched=False).run())
    assert kinds.count("probe") > 9
    torch.testing.assert_close(watched.state_dict(), unwatched.state_dict(), rtol=0, atol=0)


def test_costs_of_an_mlp_worked_by_hand(tiny):
    sgd, er = ccl.train(tiny("sgd")).metrics, ccl.train(tiny("er", replay_batch_size=16)).metrics
    multiplications = 784 * 100 + 100 * 100 + 100 * 10
    assert sgd["parameters"] == multiplications + 210
    assert sgd["flops"] == 2 * multiplications * 3 * 160 * 2  # forward and backward, 160 images, 2 epochs
    assert (sgd["compute_score"], er["compute_score"]) == (1, 0.5)
    assert (er["stored_bytes"], er["storage_score"]) == (20 * 784, 1 - 20 / 160)


def test_omega_appears_once_a_matching_joint_run_exists(tiny):
    run = ccl.train(tiny())
    ccl.train(tiny("joint", seed=1))
    assert run.metrics["omega_base"] is None
    ideal = ccl.train(tiny("joint")).accuracy[-1][0]
    assert run.metrics["omega_base"] == pytest.approx((run.accuracy[1][0] + run.accuracy[2][0]) / 2 / ideal)


def test_forward_transfer_compares_with_the_untrained_network(tiny):
    run = ccl.train(tiny("sgd", dataset="fashion-domains", tasks=2, train_per_class=120))
    history = run.history()
    assert history.untrained[1] < 25
    assert run.metrics["forward_transfer"] == history.results[0]["next_accuracy"] - history.untrained[1]


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_auto_prefers_cuda_then_mps(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert devices.pick("auto").type == expected


@pytest.mark.parametrize("tasks", [3, 4])
def test_a_task_of_one_class_leaves_no_task_il_accuracy(tiny, awkward_data, tasks):
    run = ccl.train(tiny(dataset=str(awkward_data), tasks=tasks))
    imported = archive.import_run(io.BytesIO(archive.export_run(run)))
    for facts in (run.as_json(), imported.as_json()):
        assert facts["metrics"]["average_accuracy"] is not None
        assert facts["metrics"]["task_il_accuracy"] is None
        assert facts["networks"]["working"]["task_il_accuracy"] is None
