import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from ccl.vision.augment import Augmentation


@given(st.integers(0, 3), st.booleans(), st.integers(2, 6), st.integers(2, 6), st.sampled_from([1, 3]))
def test_the_variants_are_exactly_the_padded_crops_and_their_mirrors(crop, flip, height, width, channels):
    image = np.random.default_rng(0).integers(1, 256, (height, width, channels), dtype=np.uint8)
    padded = np.pad(image, ((crop, crop), (crop, crop), (0, 0)))
    offsets = range(2 * crop + 1)
    expected = [padded[y : y + height, x : x + width] for y in offsets for x in offsets]
    expected += [view[:, ::-1] for view in expected] * flip

    augmentation = Augmentation(crop, flip)
    inputs = augmentation.apply(torch.tensor(np.stack([image] * len(expected))), torch.arange(len(expected)))

    assert np.array_equal((inputs.permute(0, 2, 3, 1) * 255).round().numpy(), np.stack(expected))
    assert set(augmentation.draw(np.random.default_rng(0), 3000)) == set(range(len(expected)))


@given(st.integers(0, 3), st.booleans(), st.tuples(*[st.integers(1, 6)] * 3, st.sampled_from([1, 3])))
def test_a_processor_and_a_gpu_cut_alike(crop, flip, shape):
    rng, augmentation = np.random.default_rng(0), Augmentation(crop, flip)
    images = torch.tensor(rng.integers(1, 256, shape, dtype=np.uint8))
    variants = torch.tensor(augmentation.draw(rng, len(images)))
    assert torch.equal(augmentation.cut_rows(images, variants), augmentation.cut_pixels(images, variants))


@given(st.sampled_from([1, 3]))
def test_a_strong_variant_is_decided_by_its_number_alone(channels):
    rng, strong = np.random.default_rng(0), Augmentation(0, flip=True, strong=True)
    images = torch.tensor(rng.integers(256, size=(1, 8, 6, channels), dtype=np.uint8)).expand(20, -1, -1, -1)
    variants = torch.tensor(strong.draw(rng, 20))
    inputs = strong.apply(images, variants)
    assert inputs.shape == (20, channels, 8, 6) and 0 <= inputs.min() <= inputs.max() <= 1
    assert len(inputs.flatten(1).unique(dim=0)) >= 19  # two may draw the same box and no jitter
    torch.testing.assert_close(strong.apply(images[:3], variants[-3:]), inputs[-3:])
