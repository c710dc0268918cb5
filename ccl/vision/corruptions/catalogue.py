"""Every corruption, with the constants of CIFAR-10-C and of Tiny-ImageNet-C."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ccl.vision.corruptions import blur, digital, noise, weather
from ccl.vision.corruptions.pixels import Floats

Constants = tuple[float | str, ...]

LARGEST_SMALL_SIDE = 48  # halfway between the two published sizes


@dataclass(frozen=True)
class Corruption:
    title: str
    operation: Callable[..., Floats]  # (images, generator, *constants)
    small: Sequence[float | Constants]  # severities 1 to 5 at 32×32
    large: Sequence[float | Constants]  # severities 1 to 5 at 64×64
    standard: bool = True  # one of the standard 15, not of the four held out for validation
    note: str = ""

    def constants(self, severity: int, height: int, width: int) -> Constants:
        row = (self.small if max(height, width) <= LARGEST_SMALL_SIDE else self.large)[severity - 1]
        return row if isinstance(row, tuple) else (row,)


_SNOWFALLS = (
    (0.1, 0.2, 1, 0.6, 8, 3),
    (0.1, 0.2, 1, 0.5, 10, 4),
    (0.15, 0.3, 1.75, 0.55, 10, 4),
    (0.25, 0.3, 2.25, 0.6, 12, 6),
    (0.3, 0.3, 1.25, 0.65, 14, 12),
)


def _snow(*image_weights: float) -> tuple[Constants, ...]:
    return tuple((*snowfall, weight) for snowfall, weight in zip(_SNOWFALLS, image_weights, strict=True))


CORRUPTIONS: dict[str, Corruption] = {
    "gaussian_noise": Corruption(
        "Gaussian noise",
        noise.gaussian,
        small=(0.04, 0.06, 0.08, 0.09, 0.1),
        large=(0.04, 0.08, 0.12, 0.15, 0.18),
    ),
    "shot_noise": Corruption(
        "Shot noise",
        noise.shot,
        small=(500, 250, 100, 75, 50),
        large=(250, 100, 50, 30, 15),
    ),
    "impulse_noise": Corruption(
        "Impulse noise",
        noise.impulse,
        small=(0.01, 0.02, 0.03, 0.05, 0.07),
        large=(0.01, 0.02, 0.05, 0.08, 0.14),
    ),
    "speckle_noise": Corruption(
        "Speckle noise",
        noise.speckle,
        small=(0.06, 0.1, 0.12, 0.16, 0.2),
        large=(0.15, 0.2, 0.25, 0.3, 0.35),
        standard=False,
    ),
    "gaussian_blur": Corruption(
        "Gaussian blur",
        blur.gaussian,
        small=(0.4, 0.6, 0.7, 0.8, 1),
        large=(0.5, 0.75, 1, 1.25, 1.5),
        standard=False,
    ),
    "defocus_blur": Corruption(
        "Defocus blur",
        blur.defocus,
        small=((0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1)),
        large=((0.5, 0.6), (1, 0.1), (1.5, 0.1), (2.5, 0.01), (3, 0.1)),
    ),
    "glass_blur": Corruption(
        "Glass blur",
        blur.glass,
        small=((0.05, 1, 1), (0.25, 1, 1), (0.4, 1, 1), (0.25, 1, 2), (0.4, 1, 2)),
        large=((0.1, 1, 1), (0.5, 1, 1), (0.6, 1, 2), (0.7, 2, 1), (0.9, 2, 2)),
    ),
    "motion_blur": Corruption(
        "Motion blur",
        blur.motion,
        small=((6, 1), (6, 1.5), (6, 2), (8, 2), (9, 2.5)),
        large=((10, 1), (10, 1.5), (10, 2), (10, 2.5), (12, 3)),
    ),
    "zoom_blur": Corruption(
        "Zoom blur",
        blur.zoom,
        small=(1.06, 1.11, 1.15, 1.2, 1.25),
        large=(1.06, 1.11, 1.15, 1.2, 1.25),
    ),
    "brightness": Corruption(
        "Brightness",
        digital.brightness,
        small=(0.05, 0.1, 0.15, 0.2, 0.3),
        large=(0.1, 0.2, 0.3, 0.4, 0.5),
    ),
    "contrast": Corruption(
        "Contrast",
        digital.contrast,
        small=(0.75, 0.5, 0.4, 0.3, 0.15),
        large=(0.4, 0.3, 0.2, 0.1, 0.05),
    ),
    "saturate": Corruption(
        "Saturate",
        digital.saturate,
        small=((0.3, 0), (0.1, 0), (1.5, 0), (2, 0.1), (2.5, 0.2)),
        large=((0.3, 0), (0.1, 0), (2, 0), (5, 0.1), (30, 0.2)),
        standard=False,
        note="Severities 1–2 drain colour and 3–5 add it. Grey images change only at 4–5, and only darken.",
    ),
    "fog": Corruption(
        "Fog",
        weather.fog,
        small=((0.2, 3), (0.5, 3), (0.75, 2.5), (1, 2), (1.5, 1.75)),
        large=((0.4, 3), (0.7, 3), (1, 2.5), (1.5, 2), (2, 1.75)),
    ),
    "frost": Corruption(
        "Frost (approximation)",
        weather.frost,
        small=((1, 0.2), (1, 0.3), (0.9, 0.4), (0.85, 0.4), (0.75, 0.45)),
        large=((1, 0.3), (0.9, 0.4), (0.8, 0.45), (0.75, 0.5), (0.7, 0.55)),
        note="A procedural approximation: the benchmark overlays photographs of frost.",
    ),
    "snow": Corruption(
        "Snow",
        weather.snow,
        small=_snow(0.95, 0.9, 0.9, 0.85, 0.8),
        large=_snow(0.8, 0.8, 0.7, 0.65, 0.6),
    ),
    "spatter": Corruption(
        "Spatter",
        weather.spatter,
        small=(
            (0.62, 0.1, 0.7, 0.7, 0.5, "water"),
            (0.65, 0.1, 0.8, 0.7, 0.5, "water"),
            (0.65, 0.3, 1, 0.69, 0.5, "water"),
            (0.65, 0.1, 0.7, 0.69, 0.6, "mud"),
            (0.65, 0.1, 0.5, 0.68, 0.6, "mud"),
        ),
        large=(
            (0.62, 0.1, 0.7, 0.7, 0.6, "water"),
            (0.65, 0.1, 0.8, 0.7, 0.6, "water"),
            (0.65, 0.3, 1, 0.69, 0.6, "water"),
            (0.65, 0.1, 0.7, 0.68, 0.6, "mud"),
            (0.65, 0.1, 0.5, 0.67, 0.6, "mud"),
        ),
        standard=False,
        note="Water at severities 1–3, mud at 4–5.",
    ),
    "elastic_transform": Corruption(
        "Elastic transform",
        digital.elastic,
        small=((0, 0, 0.08), (0.05, 0.2, 0.07), (0.08, 0.06, 0.06), (0.1, 0.04, 0.05), (0.1, 0.03, 0.03)),
        large=((0, 0, 0.08), (0.05, 0.3, 0.06), (0.1, 0.08, 0.06), (0.1, 0.03, 0.03), (0.16, 0.03, 0.02)),
        note="Severities trade a global warp for local ripples, so they need not get steadily harder.",
    ),
    "jpeg_compression": Corruption(
        "JPEG compression",
        digital.jpeg,
        small=(80, 65, 58, 50, 40),
        large=(65, 58, 50, 40, 25),
    ),
    "pixelate": Corruption(
        "Pixelate",
        digital.pixelate,
        small=(0.95, 0.9, 0.85, 0.75, 0.65),
        large=(0.9, 0.8, 0.7, 0.6, 0.5),
    ),
}
