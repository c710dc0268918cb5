"""Make lesson 7's picture, a bottle in a cat's fur, and record what ImageNet networks take it for.

python scripts/make_conflict.py

It is a silhouette filled with a texture, so no network has a part in making it.
"""

import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ccl.data import cue_conflict
from ccl.data.dataset import Images
from ccl.inspection import observers, shape_bias
from ccl.networks.weights import Weights

ASSETS = Path(__file__).parents[1] / "assets"
NETWORKS = {"ResNet-18": "timm:resnet18.tv_in1k", "ResNet-50": "timm:resnet50.tv_in1k"}
SIDE, FUR = 224, (70, 0, 240, 58)  # the fur is the cat's forehead, above its eyes
# The bottle's half width at each height, from its cap down.
PROFILE = {8: 14, 20: 14, 21: 11, 58: 13, 72: 22, 86: 37, 100: 42, 208: 42, 215: 36}
SHADE = 0.45  # of the fur around the bottle


def pictures() -> dict[str, Images]:
    y, x = np.mgrid[:SIDE, :SIDE]
    inside = np.abs(x - SIDE / 2) < np.interp(y, list(PROFILE), list(PROFILE.values()), left=0, right=0)
    bottle = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 1)[..., None]
    fur = np.asarray(Image.open(ASSETS / "photos" / "cat.jpg").crop(FUR))
    fur = np.pad(fur, ((0, SIDE - fur.shape[0]), (0, SIDE - fur.shape[1]), (0, 0)), "symmetric")
    made = {
        "conflict": fur * (SHADE + (1.15 - SHADE) * bottle),
        "shape": 255 * (1 - bottle).repeat(3, 2),
        "texture": fur,
    }
    return {name: image.clip(0, 255).astype(np.uint8) for name, image in made.items()}


def main() -> None:
    made, answers = pictures(), {}
    for title, name in NETWORKS.items():
        Weights(name).fetch()
        observer = observers.of_timm(name)
        categories = cue_conflict.categories_of(observer.classes)
        choices = {one: [n for n, own in enumerate(categories) if own == one] for one in cue_conflict.IMAGENET}
        decided = shape_bias.decide(observer.logits(np.stack(list(made.values())), 0), choices)
        answers[title] = dict(zip(made, decided, strict=True))
    (folder := ASSETS / "conflict").mkdir(exist_ok=True)
    Image.fromarray(made["conflict"]).save(folder / "conflict.png")
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
    print(answers)


if __name__ == "__main__":
    main()
