import re
from pathlib import Path

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ccl.vision import contrastive


def test_distorting_grey_images_needs_no_compiled_kernel():
    """On CUDA, PyTorch gives a batched product with an inner size of 1 to Triton."""
    inner_sizes = []

    class Products(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            if operation is torch.ops.aten.bmm.default:
                inner_sizes.append(arguments[0].shape[2])
            return operation(*arguments, **keywords or {})

    rng = np.random.default_rng(0)
    for channels in (1, 3):
        maps = contrastive.draw_crops(rng, 4, 0.5, True), contrastive.draw_colours(rng, 4, channels)
        with Products():
            contrastive.distort(torch.rand(4, channels, 8, 8), *map(torch.from_numpy, maps))
    assert set(inner_sizes) == {3}


def test_the_cuda_image_has_a_c_compiler():
    last_stage = (Path(__file__).parents[2] / "Dockerfile").read_text("utf-8").split("\nFROM ")[-1]
    assert re.search(r'ARG TORCH.*"\$TORCH" != cpu.*apt-get install [^&]* gcc ', last_stage, re.DOTALL)
