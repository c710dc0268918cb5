import numpy as np

from ccl import RunConfig
from ccl.settings.experiment import Experiment, remembered


def test_an_answer_is_kept_until_the_settings_or_the_images_change(tmp_path):
    path, asked = tmp_path / "data.npz", []

    @remembered
    def images(experiment):
        asked.append(experiment.config.seed)
        return len(experiment.dataset.train)

    def answer(count=None, seed=0):
        if count:
            labels = np.arange(count) % 4
            pixels = np.random.default_rng(0).integers(256, size=(count, 8, 8), dtype=np.uint8)
            np.savez(path, x_train=pixels, y_train=labels, x_test=255 - pixels, y_test=labels)
        return images(Experiment(RunConfig(dataset=str(path), method="sgd", seed=seed)))

    assert [answer(16), answer(), answer(seed=1), answer(24)] == [16, 16, 16, 24]
    assert asked == [0, 1, 0]
