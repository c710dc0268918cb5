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
