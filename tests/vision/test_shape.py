import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from torch.nn import functional as F

import ccl
from ccl.data.bundled import fashion_colour
from ccl.vision.shape import shape_view, stages


def bicubic(image, size):
    planes = torch.tensor(image, dtype=torch.float64).permute(2, 0, 1)[None]
    return F.interpolate(planes, size, mode="bicubic")[0].permute(1, 2, 0).numpy().round().clip(0, 255)


def papers_algorithm(image, operator=ndimage.sobel):
    height, width, channels = image.shape
    large = bicubic(image, (2 * height, 2 * width))
    grey = (large @ [0.299, 0.587, 0.114]).round() if channels == 3 else large[..., 0]
    blurred = np.floor(ndimage.convolve(grey, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="mirror") + 0.5)
    magnitude = np.hypot(operator(blurred, 0, mode="mirror"), operator(blurred, 1, mode="mirror"))
    return bicubic(magnitude.round().clip(0, 255)[..., None], (height, width))[..., 0]


@given(st.integers(0, 99), st.integers(4, 20), st.integers(4, 20), st.sampled_from([1, 3]))
def test_sobel_matches_an_independent_computation(seed, height, width, channels):
    image = np.random.default_rng(seed).integers(60, 200, (height, width, channels), dtype=np.uint8)
    difference = np.abs(ccl.sobel(image[None])[0] - papers_algorithm(image))
    assert difference.max() <= 4  # one level of fixed-point rounding, amplified by the filter
    assert difference.mean() < 0.5


@pytest.mark.parametrize(("edges", "operator"), [("sobel", ndimage.sobel), ("prewitt", ndimage.prewitt)])
def test_real_images_match_too(edges, operator):
    images = fashion_colour().test.images[::400]
    expected = np.stack([papers_algorithm(image, operator) for image in images])
    assert np.abs(shape_view(images, edges) - expected).mean() < 0.2
    assert expected.max() == 255  # so saturation is part of what was compared


def test_canny_draws_one_thin_line_along_a_step():
    step = np.zeros((8, 8, 1), np.uint8)
    step[:, 4:] = 200
    columns = np.flatnonzero(stages(step, "canny")["edges"].any(axis=0))
    assert columns.tolist() in ([7], [8])


@pytest.mark.parametrize(
    "images", [np.zeros((2, 8, 8, 3)), np.zeros((8, 8, 3), np.uint8), np.zeros((1, 3, 8, 8), np.uint8)]
)
def test_other_arrays_are_refused(images):
    with pytest.raises(ccl.UserError, match="uint8 images of shape"):
        ccl.sobel(images)
