import io
from html import escape

import numpy as np
import pytest
from PIL import Image

import ccl


@pytest.mark.parametrize(("method", "scenario"), [("ccl", "class"), ("er", "task")])
def test_each_network_labels_a_dropped_photo_when_the_images_are_gone(
    visit, awkward_data, small, tmp_path, method, scenario
):
    run = ccl.train(ccl.RunConfig(dataset=str(awkward_data), method=method, scenario=scenario, **small))
    awkward_data.unlink()
    Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 500, 3), dtype=np.uint8)).save(
        photo := io.BytesIO(), "jpeg"
    )
    (tmp_path / "mine.jpg").write_bytes(photo.getvalue())
    app = visit("shape", view="saliency", source="upload", run=run.id)
    app.file_uploader[0].upload("mine.jpg", photo.getvalue()).run()
    task = 2 if scenario == "task" else None
    if task:
        assert "<figcaption>" not in shown(app)
        app.selectbox[1].set_value(task).run()
    for network in run.manifest.networks:
        _, label, probability = run.predict(tmp_path / "mine.jpg", network=network, task=task).iloc[0]
        assert escape(f"{run.config.network_title(network)}\n{label}, {probability:.0%}") in shown(app)


def shown(app):
    assert not app.exception and not app.error
    return "".join(element.proto.body for element in app.get("html"))
