"""One picture of a whole dataset: a row of images for each class, as the networks get them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ccl.data.dataset import Dataset, Images
from ccl.data.own.report import Import

SAMPLES, MOST_CLASSES, MOST_PAIRS = 12, 100, 6
SIDE, GAP, CAPTION_WIDTH = 64, 4, 220


def samples(dataset: Dataset, label: int) -> list[Images]:
    """Evenly spread over the class's training images, and so over its domains."""
    members = np.flatnonzero(dataset.train.labels == label)
    chosen = np.linspace(0, len(members) - 1, min(SAMPLES, len(members))).round().astype(int)
    return list(dataset.train.images[members[chosen]])


def strip(dataset: Dataset, label: int) -> Images:
    """The samples side by side. Large ones are shrunk, since a page may show a hundred strips."""
    joined = np.hstack(samples(dataset, label))
    if len(joined) <= SIDE:
        return joined
    return np.asarray(ImageOps.scale(_as_image(joined), SIDE / len(joined)))


def pairs(found: Import) -> list[tuple[Images, Images, str, str]]:
    """Some near-copies, from the closest to the loosest: the training image, its copy, and the names of both."""
    copies, data = found.near_copies, found.dataset
    shown = [copies[i] for i in np.linspace(0, len(copies) - 1, min(MOST_PAIRS, len(copies))).round().astype(int)]
    return [
        (
            data.train.images[pair.trained],
            getattr(data, pair.split).images[pair.row],
            found.origins["train"][pair.trained],
            found.origins[pair.split][pair.row],
        )
        for pair in shown
    ]


def draw(found: Import) -> Image.Image:
    # The font knows only Latin letters, so each row also has its class's place in the list.
    classes = enumerate(found.dataset.classes[:MOST_CLASSES])
    rows = [(f"{label + 1}. {name}", samples(found.dataset, label)) for label, name in classes]
    rows += [("in train, and its copy", [trained, copy]) for trained, copy, _, _ in pairs(found)]
    sheet = Image.new("RGB", (CAPTION_WIDTH + SAMPLES * (SIDE + GAP), len(rows) * (SIDE + GAP) + GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for row, (caption, images) in enumerate(rows):
        top = GAP + row * (SIDE + GAP)
        pen.text((2 * GAP, top + SIDE // 2 - 9), caption[:26], "black", font)
        for column, image in enumerate(images):
            tile = ImageOps.contain(_as_image(image), (SIDE, SIDE), Image.Resampling.NEAREST)
            sheet.paste(tile, (CAPTION_WIDTH + column * (SIDE + GAP), top))
    return sheet


def _as_image(image: Images) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[2] == 1 else np.asarray(image))
