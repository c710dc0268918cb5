"""Training on a pretrained backbone, and what reads such a run."""

import io

import numpy as np
import pytest
import torch

import ccl
from ccl.data import storage
from ccl.export import archive, paper
from ccl.export.network import export_network
from ccl.inspection import cues, robustness
from ccl.inspection.snapshot import final_snapshot
from ccl.methods import METHODS
from ccl.methods.parts.batch import LazyExamples
from ccl.networks import transfer
from ccl.networks.feature_cache import FeatureCache
from ccl.research import study
from ccl.research.compare import pool
from ccl.settings.experiment import Experiment
from ccl.store.restore import final_state
from ccl.training.loop import Trainer
from tests.methods.bench import QUICK, finish
from tests.methods.by_hand import differences

CPU = torch.device("cpu")
ON_FEATURES = [name for name, method in METHODS.items() if {"linear", "mlp"} & set(method.transfers)]


def trainer_for(config):
    scenario = Experiment(config).scenario
    return Trainer(Experiment(config).method(CPU), scenario, watched=False)


@pytest.mark.parametrize("name", ON_FEATURES)
def test_every_method_that_can_trains_on_kept_features_alone(on_backbone, name, monkeypatch):
    fields = METHODS[name].parameters_type.model_fields
    quick = {key: value for key, value in (QUICK | {"columns": 50}).items() if key in fields}
    trainer = trainer_for(on_backbone(name, **quick))
    assert trainer.loader.compute_features(lambda done, total: None) == (96 if trainer.method.second_view else 48)
    monkeypatch.setattr("ccl.networks.body.Body.forward", lambda *_: pytest.fail("an image went through the backbone"))
    before = {key: value.clone() for key, value in trainer.method.state_dict().items() if torch.is_tensor(value)}
    assert len(finish(trainer)[-1]["networks"][trainer.method.predictor]["accuracy"]) == 2
    assert differences(before, {key: trainer.method.state_dict()[key] for key in before})


def test_a_second_run_computes_no_features_and_no_checkpoint_holds_the_backbone(on_backbone, monkeypatch):
    assert ccl.train(on_backbone("slda")).metrics["average_accuracy"] == 100
    monkeypatch.setattr(FeatureCache, "compute", lambda *_: pytest.fail("features were computed again"))
    config = on_backbone("er", seed=1, buffer_size=4, class_order="shuffled")
    for run in map(ccl.train, (config, on_backbone("l2p"))):
        assert run.checkpoints.after(1).stat().st_size < config.transfer.about.parameters  # a quarter of its bytes


@pytest.mark.parametrize(
    ("name", "stage"), [("sgd", 1), ("er", 4), ("derpp", 4), ("cls-er", 5), ("ccl", 4), ("gdumb", 5)]
)
def test_fine_tuning_moves_the_chosen_stages_alone_and_resumes_to_the_same_bits(on_backbone, name, stage):
    config = on_backbone(name, backbone="timm:test_resnet", tune_from=stage, lr=0.1)
    unbroken, file = trainer_for(config), io.BytesIO()
    for event in unbroken.run():
        if event is None and unbroken.clock.total_steps == 3:
            torch.save(unbroken.state_dict(), file)
    resumed = trainer_for(config)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    finish(resumed)
    assert not differences(resumed.method.state_dict(), unbroken.method.state_dict())

    first, last = (
        dict(body.model.named_parameters()) | dict(body.model.named_buffers())
        for body in (config.transfer.body(CPU), unbroken.method.working.stages[0])
    )
    learning = (
        {"conv1", "bn1", "layer1", "layer2", "layer3", "layer4"} if stage == 1 else {f"layer{stage - 1}", "layer4"}
    )
    assert {key.partition(".")[0] for key in differences(first, last)} == learning
    assert {key.partition(".")[0] for key in unbroken.method.working.stages[0].model.state_dict()} == learning


@pytest.mark.parametrize(("name", "frozen"), [("ccl", True), ("joint", False), ("er", False)])
def test_images_that_stay_on_disk_give_the_same_weights(on_backbone, monkeypatch, name, frozen):
    config = on_backbone(name, frozen=frozen)
    finish(in_memory := trainer_for(config))
    monkeypatch.setattr(storage, "MAX_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(storage, "CHUNK_BYTES", 10 * 32 * 32 * 3)
    finish(on_disk := trainer_for(config))
    assert isinstance(on_disk.loader.training(0), LazyExamples) != frozen
    assert not differences(in_memory.method.state_dict(), on_disk.method.state_dict())


def test_l2p_trains_its_prompts_and_leaves_the_outputs_of_other_tasks_alone(on_backbone):
    trainer = trainer_for(on_backbone("l2p", pool=4, chosen=2, precision="fp32"))
    network = trainer.method.working
    assert [name for name, _ in network.named_parameters()] == ["prompts", "keys", "head.weight", "head.bias"]
    prompts, results = network.prompts.clone(), trainer.results()
    next(results)
    first = network.head.weight.clone()
    assert first[:2].any() and not first[2:].any() and not torch.equal(prompts, network.prompts)
    next(results)
    assert torch.equal(network.head.weight[:2], first[:2]) and network.head.weight[2:].any()

    images = torch.rand(3, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    cosines = torch.cosine_similarity(network.body(images)[:, None], network.keys, dim=2)
    chosen = network.prompts[cosines.argsort(descending=True)[:, :2]].flatten(1, 2)
    torch.testing.assert_close(network(images), network.head(network.body.prompted(images, chosen).mean(1)))


def test_the_study_the_cue_conflict_and_the_corruptions_work_on_features(settings, monkeypatch):
    arms = study.plan(settings | {"precision": "fp32"}, seeds=2)  # as `run.network` is
    runs = {name: list(map(ccl.train, configs)) for name, configs in arms.items()}
    assert {run.config.pretraining for arm in runs.values() for run in arm} == {"test_vit, random weights, frozen"}
    assert study.conclude(runs).as_json()["against"].keys() > {"rgb-control"}
    run = runs["ccl"][0]
    state = final_snapshot(run)
    assert len(cues.colour_test(state).answers.of["shape"]) == 16
    test = state.scenario.test
    for network in ("working", "shape"):  # kept features and pixels give one answer, on either view
        expected = run.network(network)(test.images).softmax(1)
        np.testing.assert_allclose(state.probabilities(test.images, 0, network), expected, atol=1e-4)
    monkeypatch.setattr(robustness, "SEVERITIES", [5])
    scores = robustness.evaluate(run, 2, lambda done, total: None)["corruptions"]
    assert np.shape(list(scores.values())) == (19, 1)


def test_a_run_on_features_exports_with_its_backbone_and_travels_without(on_backbone, monkeypatch, tmp_path):
    run = ccl.train(on_backbone("sgd", backbone="timm:test_resnet"))
    images = torch.tensor(final_snapshot(run).scenario.test.images)
    transfer._load.cache_clear()  # as in a new process
    program = torch.export.load(io.BytesIO(export_network(run))).module()
    torch.testing.assert_close(program(images), run.network()(images))
    packed, state = archive.export_run(run), final_state(run)["method"]
    monkeypatch.setenv("CCL_HOME", str(tmp_path / "elsewhere"))
    assert not differences(final_state(archive.import_run(io.BytesIO(packed)))["method"], state)


def test_a_table_marks_only_results_that_began_with_trained_weights(on_backbone, tmp_path):
    torch.save(dict(on_backbone("ncm").transfer.body(CPU).model.named_buffers()), tmp_path / "own.pth")
    configs = [on_backbone("sgd", backbone="mlp", weights=None), on_backbone("ncm")]
    runs = list(map(ccl.train, [*configs, on_backbone("slda", weights=str(tmp_path / "own.pth"))]))
    table = paper.table(pool(runs))
    assert [row[0].split()[0] for row in table.rows if "†" in row[1]] == ["SLDA"]
    assert "frozen" not in table.rows[0][0]


def test_a_fine_tuned_transformer_can_be_compiled(on_backbone, monkeypatch):
    monkeypatch.setattr("ccl.training.compiling.BACKEND", "eager")  # traces as usual, without a C++ compiler
    plain, compiled = (ccl.train(on_backbone("sgd", frozen=False, compile=asked)) for asked in (False, True))
    assert compiled.history().environment["compile"] == "yes"
    assert compiled.history().losses[-1]["losses"] == pytest.approx(plain.history().losses[-1]["losses"], rel=1e-3)
