import hashlib
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter
from safetensors.torch import save_file

import ccl
from ccl.hosting.host import Host
from ccl.hosting.limits import Limits
from ccl.hosting.visitor import Visitor
from ccl.inspection.snapshot import final_snapshot
from ccl.networks import catalog
from ccl.networks.feature_cache import FeatureCache
from ccl.networks.weights import Weights

CPU = torch.device("cpu")
IMAGES = np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype=np.uint8)


def saved(path, name="test_resnet", seed=0, **options):
    torch.manual_seed(seed)
    model = timm.create_model(name, **options).eval()
    path.parent.mkdir(parents=True, exist_ok=True)
    (save_file if path.suffix == ".safetensors" else torch.save)(model.state_dict(), path)
    return model


@pytest.fixture
def downloads(hub, monkeypatch):
    """The repositories that were asked for. Each is answered as the hub's client would, with test_resnet."""
    asked = []

    def download(repository, file, tqdm_class):
        asked.append(repository)
        folder = hub / f"models--{repository.replace('/', '--')}"
        saved(folder / "snapshots" / "1" / file)
        (folder / "refs").mkdir()
        (folder / "refs" / "main").write_text("1")
        tqdm_class(total=10).update(10)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return asked


@pytest.mark.parametrize(
    ("name", "file", "options"),
    [("test_resnet", "own.pth", {"num_classes": 7}), ("test_vit", "own.safetensors", {"img_size": 32})],
)
def test_the_features_are_timms_own_for_the_weights_in_a_file(on_backbone, tmp_path, name, file, options):
    model = saved(tmp_path / file, name, seed=1, **options)
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    inputs = ((torch.from_numpy(IMAGES) / 255 - mean) / deviation).permute(0, 3, 1, 2)
    expected = model.forward_head(model.forward_features(inputs), pre_logits=True).detach()
    transfer = on_backbone("ncm", backbone=f"timm:{name}", weights=str(tmp_path / file)).transfer
    np.testing.assert_allclose(FeatureCache(transfer, CPU, "fp32").features(IMAGES), expected, atol=1e-4)


def test_a_file_that_does_not_hold_the_whole_backbone_is_refused(on_backbone, tmp_path):
    state = saved(tmp_path / "whole.pth").state_dict()
    del state["layer2.0.conv1.weight"]
    torch.save(state, tmp_path / "partial.pth")
    (tmp_path / "page.pth").write_text("<html>Not found</html>")
    for file, words in {"partial.pth": "do not fit", "page.pth": "cannot be read", "gone.pth": "no file"}.items():
        with pytest.raises(ccl.UserError, match=words):
            ccl.train(on_backbone("ncm", backbone="timm:test_resnet", weights=str(tmp_path / file)))


def test_a_run_records_its_weights_and_notices_others(on_backbone, tmp_path):
    saved(file := tmp_path / "own.pth")
    config = on_backbone("ncm", backbone="timm:test_resnet", weights=str(file))
    run = ccl.train(config)
    assert run.as_json()["weights"]["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    saved(file, seed=1)
    with pytest.raises(ccl.UserError, match="not those that run"):
        final_snapshot(run)
    assert ccl.train(config) != run


def test_weights_come_from_the_hub_once_and_only_for_training(on_backbone, downloads, command, photos):
    config = on_backbone("ncm", backbone="timm:test_resnet", weights=None)
    assert not any(one["ready"] for one in command("backbones", "list", "--json"))
    with pytest.raises(ccl.UserError, match="ccl backbones fetch timm:test_resnet"):
        config.transfer.weights.file()
    assert downloads == []
    words = ["--dataset", photos, "--backbone", "timm:test_resnet", "--set", "image_size=32", "--json"]
    sources = {command("train", "--method", method, *words)["weights"]["source"] for method in ("ncm", "slda")}
    assert downloads == [*sources] == ["timm/test_resnet.r160_in1k"]


def test_the_hub_s_two_bars_make_one_that_never_goes_back(monkeypatch):
    def download(repository, file, tqdm_class):
        bars = XetDownloadProgressReporter(reconstruction_desc="", total=100, log_level=0, tqdm_class=tqdm_class)
        rates = {"total_bytes_completion_rate": 1, "total_transfer_bytes_completion_rate": 1}
        for received, written in [(30, 0), (60, 20), (90, 40), (110, 100)]:
            done = {"total_transfer_bytes_completed": received, "total_bytes_completed": written}
            bars.update_progress(SimpleNamespace(total_bytes=100, **done, **rates))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    shares = []
    Weights("dinov2-small").fetch(lambda done, total: shares.append(done / total))
    assert shares == [0.3, 0.3, 0.6, 0.6, 0.9, 1, 1]


def test_a_failed_download_says_how_to_do_without(command, monkeypatch):
    def unreachable(*arguments, **keywords):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    assert "--set weights=FILE" in command("backbones", "fetch", "dinov2-small", code=2).err


def test_a_visitor_gets_only_backbones_that_the_host_has_named_and_fetched(on_backbone, downloads, queue):
    name = "timm:test_resnet"
    visitor = Visitor.with_token("ann", Host(Limits(backbones=name), queue))
    config = on_backbone("ncm", dataset="fashion", backbone=name, weights=None)
    with pytest.raises(ccl.UserError, match="offers only"):
        visitor.check(config)
    Weights(name).fetch(lambda done, total: None)
    visitor.check(config)
    for change, words in [({"weights": "any.pth"}, "its host gave"), ({"backbone": "resnet18"}, "only")]:
        with pytest.raises(ccl.UserError, match=words):
            visitor.check(config.model_copy(update=change))


def test_features_are_kept_by_image_view_size_and_precision(on_backbone):
    transfer = on_backbone("ncm").transfer
    whole = FeatureCache(transfer, CPU, "fp32").features(IMAGES[:18])
    again = FeatureCache(transfer, CPU, "fp32")
    assert np.array_equal(again.features(IMAGES[::-1])[2:], whole[::-1]) and again.computed == 2
    assert np.array_equal(again.compute(IMAGES[3:4]), whole[3:4])  # whichever batch an image comes in
    others = [
        (transfer, CPU, "bf16"),
        (transfer, CPU, "fp32", "sobel"),
        (on_backbone("ncm", image_size=48).transfer, CPU, "fp32"),
    ]
    assert [FeatureCache(*other).missing(IMAGES) for other in others] == [20] * 3


def test_damaged_features_are_computed_again(on_backbone):
    cache, rng = FeatureCache(on_backbone("ncm").transfer, CPU, "fp32"), np.random.default_rng(0)
    right = cache.features(IMAGES)
    whole = cache.path.read_bytes()
    in_a_vector = whole.index(right[3].tobytes())
    for start in [in_a_vector, 0, 18, 100, whole.index(b"CREATE"), *rng.integers(len(whole) - 200, size=15)]:
        for patch in (bytes(200), rng.bytes(1), rng.bytes(40)):
            cache.path.write_bytes(whole[:start] + patch + whole[start + len(patch) :])
            assert np.array_equal(cache.features(IMAGES), right)
            assert cache.missing(IMAGES) == 0


def test_a_model_that_pools_by_attention_is_described():
    about = catalog.describe_timm("vit_base_patch16_siglip_224")
    assert (about.features, about.flops) == (768, pytest.approx(35e9, rel=0.05))


@pytest.mark.parametrize("name", catalog.PRETRAINED)
def test_what_a_named_backbone_declares_is_what_timm_builds(name):
    declared = catalog.PRETRAINED[name]
    with torch.device("meta"):
        model = timm.create_model(declared.model, num_classes=0)
    assert declared.parameters == sum(weight.numel() for weight in model.parameters())
    assert (declared.features, declared.stages) == (model.num_features, len(model.feature_info))
    assert declared.repository == model.pretrained_cfg["hf_hub_id"]


@pytest.mark.parametrize(
    ("method", "change", "words"),
    [
        ("slda", {"frozen": False}, "stay as they are"),
        ("er", {"flip": True}, "cannot be augmented"),
        ("er", {"tune_from": 99}, "6 stages"),
        ("er", {"frozen": True, "tune_from": 2}, "either frozen"),
        ("l2p", {"backbone": "resnet18-imagenet"}, "vision transformer"),
        ("er", {"backbone": "cnn"}, "applies to a pretrained backbone"),
        ("er", {"backbone": "timm:resnet19"}, "timm has no model"),
        ("er", {"image_size": 256}, "224"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_reason(on_backbone, method, change, words):
    with pytest.raises(ccl.UserError, match=words):
        on_backbone(method, **change)
